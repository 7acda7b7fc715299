#include "checkpoint/layout_check.hpp"

#include <re2/re2.h>

#include <set>

#include "checkpoint/distributed.hpp"
#include "checkpoint/file_check.hpp"
#include "checkpoint/file_names.hpp"
#include "checkpoint/safetensors.hpp"
#include "checkpoint/shard_index.hpp"
#include "checkpoint/trackers.hpp"
#include "model/json.hpp"

namespace trainsitter {
namespace {

// Puts the file's name before a reason such as "is cut short".
Checked<> about(std::string_view file, Checked<> result) {
  if (!result) result.error().reason = printable(file) + " " + result.error().reason;
  return result;
}

std::string folder_of(const CheckpointFile& file) { return file.name.substr(0, file.name.rfind('/') + 1); }

Checked<> check_shard(const Path& shard, const std::vector<std::string>& wanted) {
  return with_file(shard, [&](const FileSpan& file) -> Checked<> {
    if (shard.extension() != ".safetensors") return {};
    const auto tensors = read_safetensors_header(file);
    if (!tensors) return std::unexpected(tensors.error());
    const auto absent = std::ranges::find_if(wanted, [&](const std::string& name) { return !tensors->contains(name); });
    if (absent != wanted.end()) return fault(Flaw::damaged, "lacks {}, which the index puts there", printable(*absent));
    return {};
  });
}

Checked<> check_shard_index(const Path& path, const CheckpointFile& index) {
  const auto shards = read_shard_index(path);
  if (!shards) return about(index.name, std::unexpected(shards.error()));
  for (const auto& [shard, tensors] : *shards) {
    if (auto checked = about(folder_of(index) + shard, check_shard(path.parent_path() / shard, tensors)); !checked)
      return checked;
  }
  return {};
}

// "model-00002-of-00003.safetensors" promises two more, and "zero_pp_rank_2_mp_rank_01_..." the ranks before each.
Checked<> check_numbered_shards(const Checkpoint& checkpoint, const Facts& facts) {
  static const RE2 of_total{R"((.*-)(\d{5})(-of-(\d{5})\.\w+))"};
  static const RE2 of_zero{R"((.*zero_pp_rank_)(\d{1,5})(_.*)())"};
  static const RE2 of_model{R"((.*mp_rank_)(\d{2,5})([_./].*)())"};
  std::set<std::string_view> names;
  for (const CheckpointFile& file : checkpoint.files) names.insert(file.name);
  for (const CheckpointFile& file : checkpoint.files) {
    if (!contains_any(file.name, {"-of-", "_rank_"})) continue;
    for (const RE2* const form : {&of_total, &of_zero, &of_model}) {
      std::string before;
      std::string digits;
      std::string after;
      std::string total;
      if (!RE2::FullMatch(file.name, *form, &before, &digits, &after, &total)) continue;
      const auto name_of_shard = [&](std::int64_t other) {
        return fmt::format("{}{:0{}}{}", before, other, form == &of_zero ? 1 : digits.size(), after);
      };
      const std::int64_t number = *parse_integer(digits);
      const std::int64_t first = form != &of_total || names.contains(name_of_shard(0)) ? 0 : 1;
      const std::int64_t count = form == &of_zero ? facts.data_parallel_ranks : parse_integer(total).value_or(0);
      for (const std::int64_t other : {number - 1, number + 1}) {
        if (other >= first && (other < number || other < first + count) && !names.contains(name_of_shard(other)))
          return fault(Flaw::missing, "{} is missing", printable(name_of_shard(other)));
      }
    }
  }
  return {};
}

std::string start_of(const Path& file) {
  constexpr std::uint64_t most = 4096;
  std::string text;
  std::ignore = with_file(file, [&](const FileSpan& span) {
    text = span.read(0, std::min(span.size(), most)).value_or("");
    return Checked<>{};
  });
  return text;
}

Checked<> check_convention(const Checkpoint& checkpoint, const Convention& row, Facts& facts) {
  if (!row.step_file.empty()) {
    const std::string text = start_of(Path{checkpoint.path} / row.step_file);
    const std::size_t key = text.find(fmt::format("\"{}\": ", row.step_key));
    if (key != std::string::npos) facts.step = std::strtoll(&text[key + row.step_key.size() + 4], nullptr, 10);
  }
  if (row.marker.empty()) return {};
  const std::string_view usual = row.example.substr(row.example.rfind(' ') + 1);
  bool has_marker = false;
  for (const CheckpointFile& file : checkpoint.files) {
    if (!matches(row.marker, file.name)) continue;
    has_marker = true;
    if (row.unfinished.empty() || !matches(row.unfinished, start_of(checkpoint.path_of(file)))) {
      facts.is_committed = true;
      return {};
    }
  }
  return has_marker ? fault(Flaw::missing, "{} says that the save has not finished", usual)
                    : fault(Flaw::missing, "{}, which is written last, is missing", usual);
}

Checked<> check_tracker(const Checkpoint& checkpoint, Facts& facts) {
  const auto state = tracker_of(checkpoint);
  if (state && state->step < checkpoint.name->step)
    return fault(Flaw::missing, "{} has not got past {}, so the save did not finish", state->tracker.file, state->step);
  facts.is_committed |= state && state->step == checkpoint.name->step;
  return {};
}

// "model.eqx"
bool may_be_weights(std::string_view name) {
  return names_checkpoint(name) && !is_state_file(name) &&
         !is_one_of(Path{name}.extension().native(),
                    {".json", ".yaml", ".yml", ".txt", ".md", ".csv", ".log", ".py", ".png", ".model", ".tmp"});
}

Checked<> check_folder(const Checkpoint& checkpoint, Facts& facts) {
  const auto any = [&](auto predicate) {
    return std::ranges::any_of(checkpoint.files, predicate, &CheckpointFile::last_part);
  };
  if (checkpoint.files.empty()) return fault(Flaw::missing, "it is empty");
  for (const Convention* const row : checkpoint.conventions()) {
    if (auto checked = check_convention(checkpoint, *row, facts); !checked) return checked;
  }
  const bool has_weights = any([](std::string_view name) {
    const bool is_model = is_state_file(name) && !is_companion(name) && name != "training_args.bin";
    return is_model || name.ends_with(".distcp") || name.contains(".data-0");
  });
  // Some frameworks keep their arrays in files that have no extension.
  const bool has_arrays = (facts.is_committed || checkpoint.has_file("metadata.json")) &&
                          std::ranges::any_of(checkpoint.files, [](const CheckpointFile& file) {
                            return file.name.contains('/') || file.name.contains("ocdbt");
                          });
  if (!has_weights && !has_arrays) {
    facts.lacks_weights = !any(may_be_weights);
    if (facts.lacks_weights) return fault(Flaw::missing, "it holds no weights");
    facts.unchecked = "its weights are in a format that allows no check";
  }
  const bool is_sharded =
      any([](std::string_view name) { return name.starts_with("model-00001-of-") && !name.contains("-of-00001"); });
  if (is_sharded && checkpoint.has_file("config.json") && !checkpoint.has_file("model.safetensors.index.json"))
    return fault(Flaw::missing, "model.safetensors.index.json is missing");
  return check_tracker(checkpoint, facts);
}

Checked<> check_one_file(const Checkpoint& checkpoint, const CheckpointFile& file, const Inspection& inspection,
                         Facts& facts) {
  // A resume needs no results of an evaluation, whole or not.
  const std::string_view name = file.last_part();
  const bool is_needed_json =
      name.ends_with(".json") &&
      (is_shard_index(name) || contains_any(name, {"config", "state", "metadata", "tokenizer"}));
  if (!is_state_file(name) && !is_needed_json) return {};
  const Path path = checkpoint.path_of(file);
  const std::optional<std::string> earlier = std::exchange(facts.unchecked, std::nullopt);
  auto checked = about(
      file.name, with_file(path, [&](const FileSpan& span) { return check_file(path, span, inspection, facts); }));
  if (facts.unchecked) facts.unchecked = printable(file.name) + " " + *facts.unchecked;
  if (earlier) facts.unchecked = earlier;
  return checked && is_shard_index(name) ? check_shard_index(path, file) : checked;
}

}  // namespace

std::optional<std::string> best_in_trainer_state(const Path& file) {
  static const RE2 best{R"re("best_model_checkpoint":\s*("(?:[^"\\]|\\.)*"))re"};
  std::string quoted;
  if (!RE2::PartialMatch(read_file(file, std::size_t{256} << 20).value_or(""), best, &quoted)) return std::nullopt;
  // The run may have been moved since, so only the last part counts.
  const std::string path = member_as<std::string>(parse_object("{\"path\":" + quoted + "}"), "path").value_or("");
  const std::string_view trimmed = std::string_view{path}.substr(0, path.find_last_not_of("/\\") + 1);
  return std::string{trimmed.substr(trimmed.find_last_of("/\\") + 1)};
}

Checked<> check_layout(const Checkpoint& checkpoint, const Inspection& inspection, Facts& facts) {
  if (checkpoint.listing_fault) return std::unexpected(*checkpoint.listing_fault);
  if (checkpoint.name && checkpoint.name->temporary) return fault(Flaw::missing, "it still has its temporary name");
  if (checkpoint.files.empty() && !checkpoint.is_folder) return fault(Flaw::missing, "it is gone");
  facts.has_optimizer = std::ranges::any_of(checkpoint.files, [&](const CheckpointFile& file) {
    return file.name != checkpoint.filename() && names_optimizer(file.name);
  });
  for (const CheckpointFile& file : checkpoint.files) {
    if (auto checked = check_one_file(checkpoint, file, inspection, facts); !checked) return checked;
  }
  if (!checkpoint.is_folder) return {};
  if (auto checked = check_distributed(checkpoint, inspection, facts); !checked) return checked;
  if (auto checked = check_folder(checkpoint, facts); !checked) return checked;
  return check_numbered_shards(checkpoint, facts);
}

}  // namespace trainsitter
