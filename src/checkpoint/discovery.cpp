#include "checkpoint/discovery.hpp"

#include <map>
#include <set>

#include "base/text.hpp"
#include "checkpoint/file_names.hpp"
#include "checkpoint/shard_index.hpp"

namespace trainsitter {
namespace {

constexpr int max_search_depth = 6;

using Entries = std::vector<FolderEntry>;

Entries entries_or_none(const std::string& folder) { return entries_of(folder).value_or(Entries{}); }

bool is_layout_marker(std::string_view name) {
  return is_shard_index(name) || name == "adapter_config.json" ||
         std::ranges::any_of(all_conventions(), [&](const Convention& row) { return matches(row.sign, name); });
}

// DeepSpeed's own folder is the only one that belongs inside a checkpoint.
bool is_inner_folder(const FolderEntry& entry) { return entry.is_folder && entry.name.starts_with("global_step"); }

bool is_whole_checkpoint(const FolderEntry& entry) {
  return is_state_file(entry.name) && (names_last(entry.name) || names_best(entry.name));
}

// A run's folder may be named like a checkpoint, but holds checkpoints of its own.
bool holds_checkpoints(const std::string& path, const Entries& entries, bool looks_deeper = true) {
  std::set<std::int64_t> steps;
  for (const FolderEntry& entry : entries) {
    if (is_whole_checkpoint(entry)) return true;
    if (entry.is_folder && looks_deeper && entry.name.ends_with('s') && names_checkpoint(entry.name)) {
      const std::string inner = path + "/" + entry.name;
      if (holds_checkpoints(inner, entries_or_none(inner), false)) return true;
    }
    if (std::ranges::none_of(entry.name, is_digit)) continue;
    const auto parsed = parse_checkpoint_name(entry.name, entry.is_folder);
    if (!parsed || parsed->is_bare || is_companion(entry.name) || entry.name.starts_with("custom_checkpoint_"))
      continue;
    if (entry.is_folder && !is_inner_folder(entry)) return true;
    steps.insert(parsed->step);
  }
  return steps.size() > 1;
}

bool is_numbered_folder(const std::string& path, const std::optional<CheckpointName>& name) {
  if (!name) return false;
  const Entries entries = entries_or_none(path);
  if (holds_checkpoints(path, entries)) return false;
  if (!name->only_digits || name->temporary) return true;
  // "3/" is as likely a seed or a class of images.
  return std::ranges::any_of(entries, [](const FolderEntry& entry) {
    return is_layout_marker(entry.name) || is_one_of(entry.name, {"default", "state", "params"}) ||
           (is_state_file(entry.name) && !parse_checkpoint_name(entry.name, false));
  });
}

// Takes the shards that each index names out of the entries, and returns them by index.
std::map<std::string, std::vector<std::string>> take_shards(const std::string& folder, Entries& entries) {
  std::map<std::string, std::vector<std::string>> by_index;
  std::set<std::string> taken;
  for (const FolderEntry& entry : entries) {
    if (!is_shard_index(entry.name)) continue;
    for (const auto& [shard, tensors] : read_shard_index(Path{folder} / entry.name).value_or(ShardContents{})) {
      if (!shard.contains('/') && taken.insert(shard).second) by_index[entry.name].push_back(shard);
    }
  }
  std::erase_if(entries, [&](const FolderEntry& entry) { return taken.contains(entry.name); });
  return by_index;
}

std::optional<CheckpointName> name_of_index(const std::string& name) {
  return parse_checkpoint_name(name.substr(0, name.find('.')) + ".pt", false);
}

// A saved model or a sharded state that has no number.
bool is_unnumbered_folder(const std::string& path, std::string_view name) {
  Entries entries = entries_or_none(path);
  const bool has_shards = !take_shards(path, entries).empty();
  bool is_marked = has_shards || is_state_file(name) || is_one_of(name, {"last", "latest", "checkpoint-last"});
  const bool has_config = contains(entries, "config.json", &FolderEntry::name);
  bool has_state = has_shards || (name.ends_with(".ckpt") && contains(entries, "checkpoint", &FolderEntry::name));
  for (const FolderEntry& entry : entries) {
    const auto number =
        is_shard_index(entry.name) ? name_of_index(entry.name) : parse_checkpoint_name(entry.name, entry.is_folder);
    if (entry.is_folder ? is_numbered_folder(path + "/" + entry.name, number) && !is_inner_folder(entry)
                        : number && !is_companion(entry.name))
      return false;
    // Any run's folder may have a configuration; Hugging Face's models go with these two formats.
    is_marked |= is_layout_marker(entry.name) ||
                 (has_config && (entry.name.ends_with(".safetensors") || entry.name.ends_with(".bin")));
    has_state |= is_state_file(entry.name) || (is_layout_marker(entry.name) && entry.name != "trainer_state.json");
  }
  return is_marked && has_state && !holds_checkpoints(path, entries);
}

// Sorts the entries of one folder into series.
class FolderSorter {
 public:
  FolderSorter(std::string folder, bool is_linked) : folder_{std::move(folder)}, is_linked_{is_linked} {}

  // Returns the subfolders that are no checkpoints.
  std::vector<std::string> take(Entries entries) {
    const auto shards = take_shards(folder_, entries);
    std::vector<std::string> subfolders;
    for (const FolderEntry& entry : entries) {
      if (entry.name.starts_with('.')) continue;
      Checkpoint checkpoint{.path = folder_.ends_with('/') ? folder_ + entry.name : folder_ + "/" + entry.name,
                            .name = parse_checkpoint_name(entry.name, entry.is_folder),
                            .is_folder = entry.is_folder,
                            .is_link = entry.is_link || is_linked_};
      if (const auto own = shards.find(entry.name); own != shards.end()) {
        checkpoint.companions = own->second;
        checkpoint.name = name_of_index(entry.name);
        if (checkpoint.name) checkpoint.name->series += ".json";
      } else if (entry.is_folder && !is_numbered_folder(checkpoint.path, checkpoint.name)) {
        checkpoint.name.reset();
        // "checkpoints" often leads to a larger disk.
        const bool is_searched =
            !entry.is_link || (!is_linked_ && names_checkpoint(entry.name) && !names_last(entry.name));
        if (is_searched && !is_unnumbered_folder(checkpoint.path, entry.name)) {
          subfolders.push_back(checkpoint.path);
          continue;
        }
      } else if (!entry.is_folder && !checkpoint.name &&
                 (!is_state_file(entry.name) || entry.name == "training_args.bin")) {
        continue;
      }
      if (!checkpoint.name && entry.is_link) continue;
      const std::string series = checkpoint.name ? checkpoint.name->series : entry.name;
      (!entry.is_folder && is_companion(entry.name) ? companions_ : series_)[series].push_back(std::move(checkpoint));
    }
    return subfolders;
  }

  void finish(std::vector<CheckpointSeries>& found) && {
    for (auto& [name, members] : series_) gather_ranks(members);
    attach_companions();
    for (auto& [name, members] : series_) {
      for (Checkpoint& member : members) member = relisted(member);
      if (members[0].name) put_in_order(members);
      found.push_back(std::move(members));
    }
  }

 private:
  using Order = std::optional<std::pair<std::int64_t, std::int64_t>>;

  static Order order_of(const Checkpoint& checkpoint) { return checkpoint.name.transform(&CheckpointName::order); }

  // The files that the ranks wrote for one step make one checkpoint.
  static void gather_ranks(CheckpointSeries& series) {
    if (!series[0].name || !series[0].name->of_one_rank) return;
    CheckpointSeries gathered;
    std::map<Order, std::size_t> places;
    for (Checkpoint& member : series) {
      const auto [place, is_first] = places.try_emplace(order_of(member), gathered.size());
      is_first ? gathered.push_back(std::move(member))
               : void(gathered[place->second].companions.emplace_back(member.filename()));
    }
    series = std::move(gathered);
  }

  void attach_companions() {
    std::map<Order, std::vector<Checkpoint*>> owners;
    for (auto& [name, members] : series_) {
      for (Checkpoint& member : members) {
        if (!member.is_folder && !names_by_product(name)) owners[order_of(member)].push_back(&member);
      }
    }
    for (auto& [name, members] : companions_) {
      // One that could belong to several, or to none, stands alone.
      std::erase_if(members, [&](const Checkpoint& companion) {
        const std::vector<Checkpoint*>& fitting = owners[order_of(companion)];
        if (fitting.size() == 1) fitting[0]->companions.emplace_back(companion.filename());
        return fitting.size() == 1;
      });
      if (!members.empty()) series_[name] = std::move(members);
    }
  }

  static void put_in_order(CheckpointSeries& series) {
    std::ranges::stable_sort(series, {},
                             [](const Checkpoint& one) { return std::pair{one.name->order(), one.written}; });
    const bool steps_start_again = std::ranges::adjacent_find(series, [](const Checkpoint& a, const Checkpoint& b) {
                                     return b.name->epoch > a.name->epoch && b.name->step <= a.name->step;
                                   }) != series.end();
    for (Checkpoint& member : series) member.name->steps_start_again = steps_start_again;
  }

  std::string folder_;
  bool is_linked_;  // It lies behind a link, where nothing is ever deleted.
  std::map<std::string, CheckpointSeries> series_;
  std::map<std::string, CheckpointSeries> companions_;
};

Result<> search_folder(const std::string& folder, int depth_left, bool is_linked,
                       std::vector<CheckpointSeries>& found) {
  auto entries = entries_of(folder);
  if (!entries) return std::unexpected(entries.error());
  FolderSorter sorter{folder, is_linked};
  const std::vector<std::string> subfolders = sorter.take(std::move(*entries));
  std::move(sorter).finish(found);
  // One that cannot be read hides no other.
  for (const std::string& subfolder : depth_left > 0 ? subfolders : std::span<const std::string>{})
    std::ignore = search_folder(subfolder, depth_left - 1, is_linked || !link_target(subfolder).empty(), found);
  return {};
}

}  // namespace

bool is_companion(std::string_view name) {
  const bool by_convention =
      std::ranges::any_of(all_conventions(), [&](const Convention& row) { return matches(row.companions, name); });
  return by_convention || (names_training_state(name) && !contains(words_in_name(name), "model"));
}

bool is_recognised(const Checkpoint& checkpoint) {
  if (!checkpoint.name || checkpoint.is_link) return false;
  const auto any = [&](auto predicate) {
    return std::ranges::any_of(checkpoint.files, predicate, &CheckpointFile::last_part);
  };
  return !checkpoint.is_folder || (!checkpoint.name->only_digits && any(is_state_file)) || any(is_layout_marker);
}

Result<std::vector<CheckpointSeries>> find_checkpoints(const Path& folder, bool with_subfolders) {
  std::vector<CheckpointSeries> found;
  if (const auto searched = search_folder(folder, with_subfolders ? max_search_depth : 0, false, found); !searched)
    return std::unexpected(searched.error());
  return found;
}

Result<std::vector<CheckpointSeries>> find_checkpoints_like(const Path& folder, const std::set<std::string>& names) {
  auto entries = entries_of(folder);
  if (!entries) return std::unexpected(entries.error());
  std::erase_if(*entries, [&](const FolderEntry& entry) {
    const auto name = parse_checkpoint_name(entry.name, entry.is_folder);
    if (names.contains(entry.name) || (name && names.contains(name->series))) return false;
    return name ? !name->says_what_it_is : entry.is_folder;
  });
  FolderSorter sorter{folder, false};
  sorter.take(std::move(*entries));
  std::vector<CheckpointSeries> found;
  std::move(sorter).finish(found);
  return found;
}

bool is_one_checkpoint(const Path& path) {
  std::error_code ignored;
  const Path real = std::filesystem::weakly_canonical(path, ignored);
  const std::string name = real.filename();
  return !is_folder(path) || is_numbered_folder(real, parse_checkpoint_name(name, true)) ||
         is_unnumbered_folder(real, name);
}

CheckpointSeries series_around(const Path& path) {
  std::error_code ignored;
  const std::string name = path.filename();
  const Checkpoint alone{.path = path,
                         .name = parse_checkpoint_name(name, is_folder(path)),
                         .is_folder = is_folder(path),
                         .is_link = std::filesystem::is_symlink(path, ignored)};
  for (CheckpointSeries& series :
       alone.name ? find_checkpoints(alone.folder(), false).value_or(std::vector<CheckpointSeries>{})
                  : std::vector<CheckpointSeries>{}) {
    const auto member = std::ranges::find(series, name, &Checkpoint::filename);
    if (member == series.end()) continue;
    member->path = path;
    return std::move(series);
  }
  return {relisted(alone)};
}

}  // namespace trainsitter
