#include "checkpoint/checkpoint_name.hpp"

#include <vector>

#include "base/text.hpp"
#include "checkpoint/conventions.hpp"
#include "checkpoint/file_names.hpp"

namespace trainsitter {
namespace {

struct NumberInName {
  std::string word;   // The letters before it, in lower case.
  std::string after;  // And those after it.
  std::string_view digits;
  bool negative;
  bool glued;  // To the word before.

  bool is_whole() const { return std::ranges::all_of(digits, is_digit); }
};

// Where a diverged run's name has "nan" in place of a figure.
bool is_broken_figure(std::string_view stem, std::size_t at) {
  const std::string_view rest = stem.substr(at);
  return at > 0 && (rest.starts_with("nan") || (rest.starts_with("inf") && stem[at - 1] == '=')) &&
         (rest.size() == 3 || !is_letter(rest[3]));
}

std::vector<NumberInName> numbers_in(std::string_view stem, std::string& series) {
  std::vector<NumberInName> numbers;
  std::string word;
  for (std::size_t at = 0; at < stem.size();) {
    std::size_t end = at + 1;
    const bool is_broken = !numbers.empty() && is_broken_figure(stem, at);
    if (is_broken) {
      end = at + 3;
      numbers.push_back({std::exchange(word, {}), "", stem.substr(at, 3), false, false});
    } else if (is_letter(stem[at])) {
      while (end < stem.size() && is_letter(stem[end])) ++end;
      word = lowercase(stem.substr(at, end - at));
      if (!numbers.empty() && numbers.back().after.empty()) numbers.back().after = word;
    } else if (is_digit(stem[at])) {
      while (end < stem.size() &&
             (is_digit(stem[end]) || (stem[end] == '.' && end + 1 < stem.size() && is_digit(stem[end + 1]))))
        ++end;
      // "1e-3"
      if (stem.substr(end).starts_with("e-") && end + 2 < stem.size() && is_digit(stem[end + 2]))
        end = std::min(stem.find_first_not_of("0123456789", end + 2), stem.size());
      numbers.push_back({std::exchange(word, {}), "", stem.substr(at, end - at),
                         at > 1 && stem[at - 1] == '-' && std::string_view{"=_-"}.contains(stem[at - 2]),
                         at > 0 && is_letter(stem[at - 1])});
      if (numbers.back().negative) series.pop_back();
    }
    series += is_broken || is_digit(stem[at]) ? "\n" : stem.substr(at, end - at);
    at = end;
  }
  return numbers;
}

bool says_steps(std::string_view word) {
  return is_one_of(word,
                   {"step", "steps", "iter", "iters", "iteration", "it", "update", "updates", "globalstep", "ba"});
}
bool says_epochs(std::string_view word) { return is_one_of(word, {"epoch", "epochs", "ep", "e"}); }
bool says_checkpoint(std::string_view word) {
  return is_one_of(word, {"checkpoint", "ckpt", "chkpt", "ckp", "snapshot"});
}

bool counts_something_else(const NumberInName& number, std::string_view lower_stem) {
  return is_one_of(number.word,
                   {"rank", "shard", "part",         "of",     "layer",   "block",  "expert", "fold",   "seed",
                    "run",  "trial", "exp",          "v",      "version", "tp",     "pp",     "dp",     "mp",
                    "size", "dim",   "consolidated", "states", "gpu",     "worker", "node",   "client", "task"}) ||
         number.after == "of" || std::ranges::any_of(words_in_name(lower_stem), [](std::string_view word) {
           return is_one_of(word.substr(0, word.size() - (word.ends_with('s') ? 1 : 0)),
                            {"data", "dataset", "feature", "embedding", "sample", "batch", "chunk", "cache", "token",
                             "pred", "prediction", "logit", "latent", "image", "result", "rng"});
         });
}

// Higher is surer; 0 is not a step.
int likeness_to_a_step(const NumberInName& number, std::string_view lower_stem, bool is_folder, bool is_last) {
  constexpr std::size_t longest = 12;  // More digits are a date.
  if (!number.is_whole() || number.digits.size() > longest) return 0;
  if (says_steps(number.word)) return 6;
  if (says_steps(number.after) && is_last) return 5;
  if (says_epochs(number.word) && number.word.size() > 1) return 4;
  if (says_epochs(number.after) && is_last) return 3;
  if (says_checkpoint(number.word) || (says_epochs(number.word) && !is_folder)) return 2;
  if (number.digits.size() == lower_stem.size()) return 1;
  const bool is_plain =
      is_last && !is_folder && (!number.glued || is_one_of(number.word, {"model", "weights", "net", "state"}));
  return is_plain && !counts_something_else(number, lower_stem) ? 1 : 0;
}

// "weights.07-0.31.h5", the form that Keras's manual suggests: the epoch, and then figures.
bool is_keras_form(std::span<const NumberInName> numbers, std::string_view extension) {
  return is_one_of(extension, {".keras", ".h5", ".hdf5"}) && numbers.size() > 1 && numbers[0].is_whole() &&
         !numbers[0].glued && std::ranges::none_of(numbers.subspan(1), &NumberInName::is_whole);
}

// "epochs5" is more likely a setting of the run than how far it has got.
bool counts_epochs_done(const NumberInName& number) {
  return is_one_of(number.word, {"epoch", "ep"}) && number.is_whole();
}

// Numbers that tell runs apart, such as a seed, stay in the series' name.
void name_series(CheckpointName& parsed, std::string_view blanked, const std::vector<NumberInName>& numbers,
                 std::vector<NumberInName>::const_iterator step) {
  auto number = numbers.begin();
  for (const char c : blanked) {
    if (c != '\n') {
      parsed.series += c;
      continue;
    }
    const bool is_metric = !number->is_whole() && number > step && number->word != "lr";
    if (is_metric)
      parsed.metrics.emplace_back(number->word, (number->negative ? -1 : 1) * parse_real(number->digits).value_or(0));
    const bool is_rank = number != step && is_one_of(number->word, {"rank", "shard"});
    parsed.of_one_rank |= is_rank;
    const bool is_epoch = number != step && counts_epochs_done(*number);
    if (is_epoch) parsed.epoch = parse_integer(number->digits).value_or(0);
    parsed.series += is_metric || is_rank || number == step || is_epoch || (number->word == "v" && number > step)
                         ? "#"
                         : number->digits;
    ++number;
  }
  if (parsed.series.ends_with("-v#")) parsed.series.resize(parsed.series.size() - 3);
}

bool take_temporary_marks(std::string_view& name) {
  const std::size_t size = name.size();
  name = name.substr(0, name.find(".orbax-checkpoint-tmp"));
  for (const std::string_view mark : {".tmp", "-tmp", "_tmp", ".part", ".partial", "-unfinished"}) {
    if (name.ends_with(mark)) name.remove_suffix(mark.size());
  }
  if (name.starts_with("tmp-") || name.starts_with("tmp_")) name.remove_prefix(4);
  return name.size() < size;
}

}  // namespace

std::optional<CheckpointName> parse_checkpoint_name(std::string_view name, bool is_folder) {
  CheckpointName parsed{.temporary = take_temporary_marks(name)};
  const bool has_extension = is_state_file(name);
  if (!has_extension && !is_folder) return std::nullopt;
  const std::string_view extension =
      has_extension ? name.substr(name.ends_with(".pth.tar") ? name.size() - 8 : name.rfind('.')) : "";
  const std::string_view stem = name.substr(0, name.size() - extension.size());
  const std::string lower = lowercase(stem);
  // "checkpoint-500-merged" is something made from a checkpoint, and raw data goes by these two extensions as well.
  if (stem.empty() || (!has_extension && !is_digit(stem.back()))) return std::nullopt;
  if (!is_folder && contains_any(lower, {"samples", "predictions", "embeddings", "features", "logits", "latents"}))
    return std::nullopt;
  const bool may_be_data =
      is_one_of(extension, {".bin", ".npz", ".pkl", ".h5", ".hdf5"}) && !contains_any(lower, {"model", "weights"});

  std::string blanked;
  const std::vector<NumberInName> numbers = numbers_in(stem, blanked);
  const bool as_keras = is_keras_form(numbers, extension);
  const auto likeness = [&](const NumberInName& number) {
    return likeness_to_a_step(number, lower, is_folder, as_keras || &number == &numbers.back());
  };
  const auto step = std::ranges::max_element(numbers, {}, likeness);
  if (step == numbers.end() || likeness(*step) < (may_be_data ? 2 : 1)) return std::nullopt;
  // "warmup_steps_100" and "yolo_epochs50" are as likely runs, named after a setting.
  parsed.may_be_setting = is_one_of(step->word, {"steps", "iters", "updates", "epochs"}) &&
                          std::ranges::any_of(words_in_name(stem), [&](const std::string& word) {
                            return word != step->word && !says_checkpoint(word) && word != "global";
                          });
  if (parsed.may_be_setting && is_folder) return std::nullopt;
  parsed.follows_other_word = likeness(*step) == 1 && !step->word.empty() && !names_checkpoint(step->word);
  parsed.step = *parse_integer(step->digits);
  parsed.counts_epochs = likeness(*step) < 5 && (as_keras || says_epochs(step->word) || says_epochs(step->after));
  parsed.is_bare = likeness(*step) == 1;
  parsed.counts_saves = std::ranges::any_of(
      all_conventions(), [&](const Convention& row) { return row.counts_saves && matches(row.names, name); });
  parsed.says_what_it_is = likeness(*step) > 1 || names_checkpoint(name);
  parsed.says_what_it_is &= !is_one_of(extension, {".zip", ".tar"});
  parsed.only_digits = step->digits.size() == stem.size();

  name_series(parsed, blanked, numbers, step);
  parsed.series += extension;
  return parsed;
}

}  // namespace trainsitter
