#include "mirror/wanted_saves.hpp"

#include "checkpoint/choice.hpp"
#include "checkpoint/pins.hpp"
#include "checkpoint/provenance.hpp"
#include "checkpoint/spare_keeper.hpp"
#include "checkpoint/trackers.hpp"

namespace trainsitter {
namespace {

// Chooses among the checkpoints of one index.
class SaveChooser {
 public:
  explicit SaveChooser(CheckpointIndex& index) : index_{index} {}

  std::vector<WantedSave> run() && {
    if (const auto newest = choose_checkpoint(index_, {})) add_newest(*newest);
    for (std::size_t series = 0; series < index_.series_count(); ++series) {
      const std::vector<CheckpointPlace> places = index_.places_in(series, Standing::own);
      if (places.empty() || purpose_of(index_, series) == Purpose::unknown) continue;
      if (index_.at(places[0]).name) add_best(places);
      if (series != main_series_) add_other(places.back());
    }
    for (WantedSave& save : saves_) save.manifest.best = best_;
    return std::move(saves_);
  }

 private:
  void add_newest(CheckpointPlace place) {
    main_series_ = place.series;
    const auto save = whole_save(index_, place);
    if (!save || !index_.report(place).is_sound()) return;
    add(*save).resumes = true;
    // A generator and its discriminator, say, are saved at the same steps.
    for (const CheckpointPlace other :
         save->name && !save->is_folder ? index_.places() : std::vector<CheckpointPlace>{}) {
      const Checkpoint& part = index_.at(other);
      if (other.series == place.series || !part.name || part.is_folder || part.folder() != save->folder() ||
          part.name->order() != save->name->order() || purpose_of(index_, other.series) != Purpose::resuming)
        continue;
      if (!index_.report(other).is_sound()) return saves_.clear();
      std::ranges::copy(part.files, std::back_inserter(saves_[0].checkpoint.files));
      for (const CheckpointFile& file : part.files) saves_[0].checkpoint.companions.push_back(file.name);
      list_files(part, saves_[0].manifest);
    }
    std::ranges::sort(saves_[0].manifest.files, {}, &MirroredFile::name);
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
    const auto holds_it = [&](const WantedSave& save) {
      return contains(save.checkpoint.parts(), Path{checkpoint.path});
    };
    if (checkpoint.is_link || std::ranges::any_of(saves_, holds_it) || !index_.report(place).is_sound()) return;
    index_.verify(place, {});
    if (index_.report(place).is_sound() && !checkpoint.files.empty()) add(checkpoint);
  }

  static void list_files(const Checkpoint& checkpoint, Manifest& manifest) {
    const std::string prefix = checkpoint.is_folder ? Path{manifest.path}.filename().native() + "/" : "";
    for (const CheckpointFile& file : checkpoint.files)
      manifest.files.push_back({prefix + file.name, file.size, file.modified});
  }

  Manifest& add(const Checkpoint& checkpoint) {
    const Claim claim = namer_.claim_on(checkpoint, {});
    Manifest manifest{
        .path = claim.path, .series = claim.series, .directory = real_path("."), .written = claim.written};
    list_files(checkpoint, manifest);
    std::ranges::sort(manifest.files, {}, &MirroredFile::name);
    if (const auto state = tracker_of(checkpoint)) {
      manifest.tracker_file = state->path.filename();
      manifest.tracker_text = tracker_text(*state, checkpoint);
    }
    return saves_.emplace_back(WantedSave{checkpoint, std::move(manifest)}).manifest;
  }

  CheckpointIndex& index_;
  Provenance namer_{index_.path(), {}, {}};
  std::optional<std::size_t> main_series_;
  std::vector<WantedSave> saves_;
  std::vector<std::string> best_;
};

}  // namespace

std::vector<WantedSave> saves_to_mirror(CheckpointIndex& index) { return SaveChooser{index}.run(); }

}  // namespace trainsitter
