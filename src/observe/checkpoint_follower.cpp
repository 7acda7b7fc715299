#include "observe/checkpoint_follower.hpp"

#include "base/contains.hpp"
#include "checkpoint/choice.hpp"
#include "checkpoint/save_places.hpp"
#include "host/environment.hpp"
#include "host/machine.hpp"
#include "store/probe_files.hpp"

namespace trainsitter {

Inheritance inheritance_of(const CheckpointRecord& run, const CheckpointRecords& records) {
  Inheritance inheritance;
  for (const std::string& folder : run.continues) {
    const auto earlier = records.all().find(folder);
    if (earlier == records.all().end()) continue;
    std::ranges::copy(claims_that_stand(earlier->second.claims), std::back_inserter(inheritance.claims));
    if (earlier->second.spare) inheritance.spare = earlier->second.spare;
  }
  std::ranges::copy(run.claims, std::back_inserter(inheritance.claims));
  if (run.spare) inheritance.spare = run.spare;
  return inheritance;
}

void add_claimed(CheckpointIndex& index, std::span<const Claim> claims) {
  for (const Claim& claim : index.is_shallow() ? claims : std::span<const Claim>{}) {
    if (claim.basis >= Basis::inferred) index.add_known(claim.path);
  }
}

std::vector<Claim> rival_claims(const CheckpointRecord& run, const CheckpointRecords& records, bool with_peers) {
  std::vector<Claim> claims;
  // A watch with no record of its own may be following one of these very runs.
  if (run.folder.empty()) return claims;
  for (const auto& [folder, other] : records.all()) {
    if (folder != run.run && !contains(run.continues, folder) && (with_peers || other.command != run.command))
      std::ranges::copy(claims_as_a_rival(other.claims), std::back_inserter(claims));
  }
  return claims;
}

CheckpointFollower::CheckpointFollower(const CheckpointOptions& options, const CheckpointOwner& owner)
    : options_{options},
      owner_{owner},
      index_{options.new_index(Standing::foreign)},
      records_{index_.path(), owner.runs_folder, user_state_folder()},
      unrecorded_{.claims = owner.adopted} {
  if (!owner_.run_folder.empty()) owner_.run_folder = real_path(owner_.run_folder);
  if (options.folder || owner.may_have_saved) take_up_records();
  for (const std::string& word : owner.command) {
    if (const std::string path = word.substr(word.find('=') + 1); !path.empty()) named_folders_.insert(real_path(path));
  }
}

void CheckpointFollower::take_up_records() {
  records_.refresh();
  const Inheritance inheritance = inheritance_of(own_record(), records_);
  provenance_.emplace(index_.path(), owner_.started, inheritance.claims);
  provenance_->set_rivals(rival_claims(own_record(), records_, false));
  if (owner_.keeps_spare) spare_.emplace(owner_.run_folder, inheritance.spare);
  add_claimed(index_, inheritance.claims);
}

bool CheckpointFollower::find_places(const Situation& situation) {
  ReportedSaves saves;
  std::map<std::string, std::string> real_paths;
  for (const auto& [path, save] : situation.saves) {
    const auto known = real_paths_.find(path);
    const std::string& real = real_paths[path] = known != real_paths_.end() ? known->second : real_path(path).native();
    saves[real] = save;
    const auto before = saves_.find(real);
    const bool is_news = before == saves_.end() || before->second != save;
    if (is_news && index_.is_shallow()) index_.add_known(checkpoint_around(real, index_.path()));
  }
  real_paths_ = std::move(real_paths);
  index_.note_saves(saves_ = std::move(saves));
  // It may save to a scratch folder, and move that elsewhere.
  const auto is_there = [](const auto& save) { return save.second.is_open || is_present(save.first); };
  if (index_.is_shallow() && std::none_of(saves_.rbegin(), saves_.rend(), is_there)) search(situation.witnesses);
  if (index_.knows_a_place() && !provenance_) take_up_records();
  return index_.knows_a_place();
}

// For a job that saves in a way that the probe does not see.
void CheckpointFollower::search(const Witnesses& witnesses) {
  const double written = witnesses.samples.empty() ? 0 : witnesses.samples.back().written_bytes.value_or(0);
  const Time began = steady_now();
  const bool is_last_chance = witnesses.has_ended && (owner_.keeps_spare || owner_.is_mirrored);
  if (!is_last_chance && (began < next_search_ || written <= written_at_search_)) return;
  written_at_search_ = written;
  std::set<std::string> folders = named_folders_;
  // A word such as "/" or ".." says nothing of where it saves.
  std::erase_if(folders, [&](const std::string& folder) { return is_within(index_.path(), folder); });
  folders.insert(index_.path());
  const Path runs = real_path(owner_.runs_folder);
  for (const std::string& file : find_fresh_state_files(folders, owner_.run_folder, owner_.started)) {
    const bool is_another_runs =
        is_within(file, runs) && is_present(Path{file}.parent_path().parent_path() / "run.json");
    if (!is_another_runs) index_.add_known(checkpoint_around(real_path(file), index_.path()));
  }
  const Seconds least = std::clamp((wall_now() - began_) / 20, Seconds{1}, Seconds{30});
  next_search_ = began + std::clamp(1000 * (steady_now() - began), least, Seconds{120});
}

const CheckpointRecord& CheckpointFollower::own_record() {
  const auto found = records_.all().find(owner_.run_folder);
  return found == records_.all().end() ? unrecorded_ : found->second;
}

Result<> CheckpointFollower::scan(Situation& situation) {
  Witnesses& witnesses = situation.witnesses;
  index_.note_writer_has_ended(witnesses.has_ended);
  index_.note_last_step(situation.last_step);
  if (auto scanned = index_.scan(); !scanned) return scanned;
  NotedWrites writes = read_noted_writes(owner_.run_folder);
  witnesses.opened = std::move(writes.files);
  for (const auto& [path, save] : saves_) witnesses.opened.insert(path);
  witnesses.folders = std::move(writes.folders);
  witnesses.folders.insert(named_folders_.begin(), named_folders_.end());
  const std::vector<Claim> claims = provenance_->judge(index_, witnesses, wall_now());
  if (!claims.empty()) last_claim_ = steady_now();
  if (!claims.empty() && !own_record().run.empty()) std::ignore = append_claims(owner_.run_folder, claims);
  // Another run's word on the same checkpoint comes at about the same time as ours.
  if (steady_now() - last_claim_ < Seconds{60} && records_.refresh()) {
    const bool sees_all = !witnesses.samples.empty() && witnesses.samples.back().written_bytes;
    provenance_->set_rivals(rival_claims(own_record(), records_, sees_all));
  }
  provenance_->mark(index_);
  return {};
}

CheckpointLook CheckpointFollower::verify(const Situation& situation, const Inspection& inspection,
                                          const std::function<bool()>& goes_on) {
  const auto chosen = choose_checkpoint(index_, inspection);
  for (const CheckpointPlace place : index_.places()) {
    if (index_.at(place).changed > began_ - Seconds{1} && index_.has_settled(place)) index_.verify(place, inspection);
  }
  constexpr std::size_t most_surveyed = 64;
  CheckpointLook look{
      {.survey = survey_of(index_, chosen, most_surveyed + static_cast<std::size_t>(options_.pruned_to().value_or(0))),
       .disk = disk_space(index_.main_folder())}};
  for (const CheckpointPlace place : index_.places()) {
    const bool is_known = index_.is_reported_whole(place) ||
                          (index_.at(place).changed > wall_now() - Seconds{60} && index_.has_settled(place));
    if (is_known && (index_.examined(place).depth == Depth::contents || !index_.examined(place).outcome))
      look.sample.recent.push_back(index_.report(place));
  }
  if (!spare_) return look;
  const std::string before = spare_->spare().value_or(Spare{}).folder;
  const auto& [survey, disk] = std::tie(look.sample.survey, look.sample.disk);
  if (const auto lack = spare_->tend({index_, situation.witnesses.has_ended ? std::nullopt : chosen, survey.current,
                                      disk ? disk->room() : 0, situation.pins_spare, goes_on}))
    look.notes.push_back({"trouble", *lack});
  look.sample.spare = spare_->spare();
  look.sample.in_spare = spare_->report();
  if (look.sample.spare && look.sample.spare->folder != before && !own_record().run.empty())
    std::ignore = append_spare(owner_.run_folder, *look.sample.spare);
  return look;
}

}  // namespace trainsitter
