#include "observe/checkpoint_follower.hpp"

#include "base/contains.hpp"
#include "checkpoint/choice.hpp"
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
      index_{*options.folder, {options.min_bytes, Standing::foreign}},
      records_{*options.folder, owner.runs_folder, user_state_folder()},
      unrecorded_{.claims = owner.adopted} {
  if (!owner_.run_folder.empty()) owner_.run_folder = real_path(owner_.run_folder);
  records_.refresh();
  const Inheritance inheritance = inheritance_of(own_record(), records_);
  provenance_.emplace(*options.folder, owner.started, inheritance.claims);
  provenance_->set_rivals(rival_claims(own_record(), records_, false));
  if (owner.keeps_spare) spare_.emplace(owner_.run_folder, inheritance.spare);
  for (const std::string& word : owner.command) {
    if (const std::string path = word.substr(word.find('=') + 1); !path.empty()) named_folders_.insert(real_path(path));
  }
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
       .disk = disk_space(index_.path())}};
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
