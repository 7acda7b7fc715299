#include "mirror/wanted_saves.hpp"

#include <set>

#include "checkpoint/choice.hpp"
#include "checkpoint/pins.hpp"
#include "checkpoint/provenance.hpp"
#include "checkpoint/spare_keeper.hpp"
#include "mirror/files_beside.hpp"

namespace trainsitter {
namespace {

// Chooses among the checkpoints of one index.
class SaveChooser {
 public:
  explicit SaveChooser(CheckpointIndex& index) : index_{index} {}

  std::vector<WantedSave> run(std::optional<Time> started) && {
    if (const auto newest = choose_checkpoint(index_, {})) add_newest(*newest);
    for (std::size_t series = 0; series < index_.series_count(); ++series) {
      const std::vector<CheckpointPlace> places = index_.places_in(series);
      // At the end, a copy of what may be no checkpoint costs less than the loss of one.
      if (places.empty() || (!started && purpose_of(index_, series) == Purpose::unknown)) continue;
      if (index_.at(places[0]).name) add_best(places);
      if (series != main_series_) add_other(places.back());
    }
    if (started) add_unclaimed_exports();
    if (started) add_loose_files(*started);
    for (WantedSave& save : saves_) save.manifest.best = best_;
    return std::move(saves_);
  }

 private:
  void add_newest(CheckpointPlace place) {
    main_series_ = place.series;
    auto save = whole_save(index_, place);
    if (!save || !index_.report(place).is_sound()) return;
    // A generator and its discriminator, say, are saved at the same steps.
    for (const CheckpointPlace other : index_.places()) {
      const Checkpoint& part = index_.at(other);
      if (other.series == place.series || !save->name || !part.name || save->is_folder || part.is_folder ||
          part.folder() != save->folder() || part.name->order() != save->name->order() ||
          purpose_of(index_, other.series) != Purpose::resuming)
        continue;
      if (!index_.report(other).is_sound()) return;
      for (const CheckpointFile& file : part.files) save->companions.push_back(file.name);
      std::ranges::copy(part.files, std::back_inserter(save->files));
    }
    Manifest& manifest = add(*save);
    manifest.resumes = true;
    manifest.markers = markers_of(*save);
  }

  // A final model is written in the job's last moments, which leave no trace of who wrote it.
  void add_unclaimed_exports() {
    for (const CheckpointPlace place : index_.places(Standing::unclaimed)) {
      if (index_.standing(place) == Standing::unclaimed && !index_.at(place).name) add_other(place);
    }
  }

  void add_loose_files(Time since) {
    std::set<Path> folders;
    if (!index_.is_shallow() && is_folder(index_.path())) folders.insert(real_path(index_.path()));
    for (const WantedSave& save : saves_) folders.insert(Path{save.manifest.path}.parent_path());
    for (const Path& folder : folders) {
      std::vector<std::string> names = loose_files_in(folder, index_, since);
      std::erase_if(names, [&](const std::string& name) { return is_held(folder / name); });
      if (!names.empty()) add(relisted({folder / names[0], {names.begin() + 1, names.end()}})).series = folder / "*";
    }
  }

  bool is_held(const Path& path) const {
    return std::ranges::any_of(saves_, [&](const WantedSave& save) {
      return std::ranges::any_of(save.checkpoint.parts(),
                                 [&](const Path& part) { return real_path(part) == real_path(path); }) ||
             (save.checkpoint.is_folder && real_path(save.checkpoint.path) == path.parent_path() &&
              save.checkpoint.has_file(path.filename().native()));
    });
  }

  void add_best(std::span<const CheckpointPlace> series) {
    const auto pins = find_pins(index_, series);
    for (const CheckpointPlace place : series) {
      const auto pin = pins.find(index_.at(place).path);
      if (pin == pins.end() || !pin->second.starts_with("the best")) continue;
      best_.push_back(namer_.claim_on(index_.at(place), {}).path);
      add_other(place);
    }
  }

  void add_other(CheckpointPlace place) {
    const Checkpoint& checkpoint = index_.at(place);
    if (checkpoint.is_link || is_held(checkpoint.path) || !index_.report(place).is_sound()) return;
    index_.verify(place, {});
    if (index_.report(place).is_sound() && !checkpoint.files.empty()) add(checkpoint);
  }

  Manifest& add(Checkpoint checkpoint) {
    const Claim claim = namer_.claim_on(checkpoint, {});
    Manifest manifest{
        .path = claim.path, .series = claim.series, .directory = real_path("."), .written = claim.written};
    for (const std::string& name : sidecars_of(checkpoint)) {
      checkpoint.companions.push_back(name);
      std::ranges::copy(relisted({checkpoint.folder() / name}).files, std::back_inserter(checkpoint.files));
    }
    const std::string prefix = checkpoint.is_folder ? Path{manifest.path}.filename().native() + "/" : "";
    for (const CheckpointFile& file : checkpoint.files)
      manifest.files.push_back({prefix + file.name, file.size, file.modified});
    std::ranges::sort(manifest.files, {}, &MirroredFile::name);
    return saves_.emplace_back(WantedSave{std::move(checkpoint), std::move(manifest)}).manifest;
  }

  CheckpointIndex& index_;
  Provenance namer_{index_.path(), {}, {}};
  std::optional<std::size_t> main_series_;
  std::vector<WantedSave> saves_;
  std::vector<std::string> best_;
};

}  // namespace

std::vector<WantedSave> saves_to_mirror(CheckpointIndex& index, std::optional<Time> started) {
  return SaveChooser{index}.run(started);
}

}  // namespace trainsitter
