#include "checkpoint/provenance.hpp"

#include <ranges>

namespace trainsitter {
namespace {

bool is_same_save(const Claim& one, const Claim& other) { return abs(one.written - other.written) < Seconds{0.001}; }

std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/')); }

bool has_any_within(const std::set<std::string>& paths, const std::string& path) {
  const auto after = paths.lower_bound(path + "/");
  return paths.contains(path) || (after != paths.end() && after->starts_with(path + "/"));
}

// The samples around the time in which a checkpoint was written.
class Stretch {
 public:
  Stretch(const std::deque<WriterSample>& samples, Time from, Time to)
      : samples_{samples},
        from_{from},
        after_{std::ranges::lower_bound(samples, to, {}, &WriterSample::time)},
        first_{std::ranges::upper_bound(samples, from, {}, &WriterSample::time)} {
    if (first_ != samples.begin()) --first_;
  }

  bool is_over() const { return after_ != samples_.end(); }

  std::optional<bool> wrote(std::uint64_t bytes) const {
    if (bytes == 0 || !is_over() || after_ == first_ || !first_->written_bytes || !after_->written_bytes)
      return std::nullopt;
    const double enough = static_cast<double>(bytes) / 2;
    if (*after_->written_bytes - *first_->written_bytes >= enough) return true;
    // It may have written them before it was first looked at.
    return first_->time > from_ && *after_->written_bytes >= enough ? std::nullopt : std::optional{false};
  }

  bool had_logged(const CheckpointReport& report) const {
    const auto number_in = [&](const WriterSample& sample) -> std::optional<double> {
      if (!sample.position) return std::nullopt;
      return report.counts_epochs && !report.stored_step ? sample.position->epoch : sample.position->index;
    };
    const auto number = report.stored_step ? report.stored_step : report.step;
    const auto last = samples_.empty() ? std::nullopt : number_in(is_over() ? *after_ : samples_.back());
    if (!number || !last || (after_ == first_ && is_over())) return false;
    // It may have been saved between two logged steps.
    const auto before = std::find_if(std::make_reverse_iterator(is_over() ? after_ : samples_.end()), samples_.rend(),
                                     [&](const WriterSample& sample) { return number_in(sample) != last; });
    const double stride = before == samples_.rend() ? 0 : *last - number_in(*before).value_or(0);
    const auto saved = static_cast<double>(*number);
    return saved >= number_in(*first_).value_or(0) - 1 && saved <= *last + std::max(stride, 1.0);
  }

  bool is_far_short_of(const CheckpointReport& report) const {
    const auto& position = samples_.empty() ? std::nullopt : (is_over() ? *after_ : samples_.back()).position;
    return position && position->is_step && !report.counts_epochs && report.step > 2 * position->index + 10;
  }

 private:
  const std::deque<WriterSample>& samples_;
  Time from_;
  std::deque<WriterSample>::const_iterator after_;
  std::deque<WriterSample>::const_iterator first_;
};

}  // namespace

Provenance::Provenance(const Path& folder, Time started, std::span<const Claim> known)
    : shown_folder_{CheckpointIndex{folder, {}}.path()},
      real_folder_{real_path(folder)},
      started_{started},
      last_look_{started} {
  for (const Claim& claim : known) add(claim);
}

Claim Provenance::claim_on(const Checkpoint& checkpoint, Basis basis) const {
  const bool is_within = shown_folder_ != real_folder_ && checkpoint.path.starts_with(shown_folder_);
  const std::string path = is_within ? real_folder_ + checkpoint.path.substr(shown_folder_.size()) : checkpoint.path;
  return {path, checkpoint.name ? folder_of(path) + "/" + checkpoint.name->series : path, checkpoint.written, basis};
}

void Provenance::add(const Claim& claim) {
  if (claim.basis == Basis::adopted && claim.path.empty()) {
    adopted_[claim.series] = std::max(adopted_[claim.series], claim.written);
    return;
  }
  // Of a file that is written again and again, only the last few can still be there or come back.
  constexpr std::size_t most_of_a_path = 4;
  if (claims_.count(claim.path) >= most_of_a_path) claims_.erase(claims_.lower_bound(claim.path));
  claims_.emplace(claim.path, claim);
  Votes& votes = votes_[claim.series];
  votes.foreign += claim.basis == Basis::foreign ? 1 : 0;
  votes.own += claim.basis >= Basis::inferred ? 1 : 0;
  if (claim.basis >= Basis::inferred) own_folders_.insert(folder_of(claim.path));
  if (claim.basis >= Basis::named) sure_folders_.insert(folder_of(claim.path));
  best_own_[claim.series] = std::max(best_own_[claim.series], claim.basis);
}

const Claim* Provenance::find(const Claim& asked) const {
  const auto [begin, end] = claims_.equal_range(asked.path);
  const auto found = std::find_if(begin, end, [&](const auto& entry) { return is_same_save(entry.second, asked); });
  return found == end ? nullptr : &found->second;
}

void Provenance::set_rivals(std::span<const Claim> rivals) {
  rivals_.clear();
  best_rival_.clear();
  for (const Claim& claim : rivals) {
    if (claim.basis < Basis::inferred && claim.basis != Basis::foreign) continue;
    rivals_.emplace(claim.path, claim);
    if (claim.written >= started_) best_rival_[claim.series] = std::max(best_rival_[claim.series], claim.basis);
  }
}

bool Provenance::is_new(const Checkpoint& checkpoint) const {
  // A file server's clock may be behind ours.
  return checkpoint.written >= started_ || (there_before_ && !there_before_->contains(checkpoint.path));
}

std::optional<Basis> Provenance::basis_for(const CheckpointIndex& index, CheckpointPlace place,
                                           const Witnesses& witnesses, Time now) const {
  const Checkpoint& checkpoint = index.at(place);
  const Claim claim = claim_on(checkpoint, {});
  if (has_any_within(witnesses.opened, claim.path)) return Basis::seen;

  const Time noticed = noticed_.at(checkpoint.path);
  const bool times_are_ours =
      checkpoint.changed <= now && (checkpoint.written > noticed - Seconds{60} || noticed == started_);
  constexpr double slowest_bytes_per_second = 5e6;
  const Seconds longest{1 + static_cast<double>(checkpoint.bytes()) / slowest_bytes_per_second};
  const Time first_file = checkpoint.files.empty()
                              ? checkpoint.changed
                              : std::ranges::min(checkpoint.files, {}, &CheckpointFile::modified).modified;
  const Stretch stretch{witnesses.samples, (times_are_ours ? first_file : noticed) - longest,
                        times_are_ours ? checkpoint.changed + Seconds{0.05} : now - Seconds{1.5}};
  if (!stretch.is_over() && !witnesses.has_ended) return std::nullopt;

  const std::optional<bool> wrote = stretch.wrote(checkpoint.bytes());
  const bool had_logged = stretch.had_logged(index.report(place));
  // Nobody has said that the job saves here.
  const bool is_only_found = index.is_shallow() && !has_any_within(witnesses.opened, folder_of(claim.path));
  if (is_only_found && !(wrote == true && (had_logged || best_rival_.empty())) &&
      !own_folders_.contains(folder_of(claim.path)))
    return Basis::foreign;
  if (wrote == false) return had_logged ? Basis::presumed : Basis::foreign;
  for (std::string folder = folder_of(claim.path); folder.size() > real_folder_.size(); folder = folder_of(folder)) {
    if (witnesses.folders.contains(folder)) return Basis::named;
  }
  if (witnesses.folders.contains(claim.path)) return Basis::named;
  // Bytes and steps coincide too often to give the job a second place, once it is known where it saves.
  const bool is_elsewhere = !own_folders_.empty() && !own_folders_.contains(folder_of(claim.path));
  if (is_elsewhere && (!sure_folders_.empty() || !wrote || !had_logged)) return Basis::presumed;
  if (!checkpoint.name.value_or(CheckpointName{.is_bare = true}).is_bare &&
      stretch.is_far_short_of(index.report(place)))
    return Basis::presumed;
  // With nothing to go by, it is the job's if it is in the only place where any is being written.
  const bool is_alone = best_rival_.empty() && std::ranges::all_of(noticed_, [&](const auto& other) {
                          return folder_of(other.first) == folder_of(checkpoint.path);
                        });
  return wrote || had_logged || is_alone ? Basis::inferred : Basis::presumed;
}

std::vector<Claim> Provenance::judge(const CheckpointIndex& index, const Witnesses& witnesses, Time now) {
  const std::vector<CheckpointPlace> all = index.places(Standing::foreign);
  std::vector<CheckpointPlace> unjudged;
  std::map<std::string, Time> noticed;
  for (const CheckpointPlace place : all) {
    const Checkpoint& checkpoint = index.at(place);
    if (!is_new(checkpoint) || find(claim_on(checkpoint, {})) != nullptr) continue;
    unjudged.push_back(place);
    noticed[checkpoint.path] = noticed_.try_emplace(checkpoint.path, last_look_).first->second;
  }
  noticed_ = std::move(noticed);
  last_look_ = now;
  if (!there_before_) {
    there_before_.emplace();
    for (const CheckpointPlace place : all) there_before_->insert(index.at(place).path);
  }
  for (const CheckpointPlace place : unjudged) {
    if (has_any_within(witnesses.opened, claim_on(index.at(place), {}).path)) continue;
    if (const auto writer = index.writer_of(place); writer && witnesses.pids.contains(*writer))
      seen_open_.insert(index.at(place).path);
  }
  std::erase_if(unjudged, [&](CheckpointPlace place) { return !index.has_settled(place); });
  // The certain ones come first, since they show where the job saves.
  std::vector<Claim> made;
  for (const Basis least : {Basis::named, Basis::foreign}) {
    const std::size_t first = made.size();
    std::erase_if(unjudged, [&](CheckpointPlace place) {
      const bool was_open = seen_open_.erase(index.at(place).path) > 0;
      const auto basis = was_open ? Basis::seen : basis_for(index, place, witnesses, now);
      if (basis < least) return false;
      made.push_back(claim_on(index.at(place), *basis));
      made.back().is_timed = index.is_reported_timed(place);
      return true;
    });
    for (const Claim& claim : std::span{made}.subspan(first)) add(claim);
  }
  return made;
}

Standing Provenance::standing_of(const Checkpoint& checkpoint, const Claim& asked, const Claim* claim) const {
  const auto value_for_series = [&]<typename Value>(const std::map<std::string, Value>& values) {
    const auto found = values.find(asked.series);
    return found == values.end() ? Value{} : found->second;
  };
  if (claim == nullptr && !is_new(checkpoint))
    return checkpoint.written <= value_for_series(adopted_) + Seconds{0.001} ? Standing::presumed : Standing::foreign;
  const Basis basis = claim != nullptr ? claim->basis : Basis::presumed;
  if (basis == Basis::adopted) return Standing::presumed;
  bool is_disowned = false;
  std::optional<Basis> rivals_basis;
  const auto [begin, end] = rivals_.equal_range(asked.path);
  for (const auto& [path, rival] : std::ranges::subrange{begin, end}) {
    if (!is_same_save(rival, asked)) continue;
    is_disowned |= rival.basis == Basis::foreign;
    rivals_basis = std::max(rivals_basis, std::optional{rival.basis});
  }
  // Who wrote the rest of a series says nothing of one that its other writer disowns.
  const Votes votes = value_for_series(votes_);
  const bool is_outvoted = (basis < Basis::seen && votes.foreign > 0 && votes.foreign >= votes.own) ||
                           value_for_series(best_rival_) > std::max(basis, value_for_series(best_own_));
  if (basis == Basis::foreign || (is_outvoted && !is_disowned) || rivals_basis > basis) return Standing::foreign;
  if (rivals_basis == basis) return Standing::disputed;
  // It was claimed before it was known that the job saves elsewhere.
  if (basis == Basis::inferred && !sure_folders_.empty() && !sure_folders_.contains(folder_of(asked.path)))
    return Standing::presumed;
  if (basis > Basis::presumed) return Standing::own;
  if (!is_disowned && value_for_series(best_rival_) >= Basis::inferred) return Standing::foreign;
  const bool is_in_its_place = own_folders_.empty() || own_folders_.contains(folder_of(asked.path));
  return claim == nullptr || is_in_its_place ? Standing::presumed : Standing::unclaimed;
}

void Provenance::mark(CheckpointIndex& index) const {
  for (const CheckpointPlace place : index.places(Standing::foreign)) {
    const Claim asked = claim_on(index.at(place), {});
    const Claim* const claim = find(asked);
    index.set_standing(place, standing_of(index.at(place), asked, claim));
    index.set_timed(place, claim != nullptr && claim->is_timed);
  }
}

std::vector<Claim> claims_that_stand(std::span<const Claim> claims) {
  std::map<std::string_view, int> lead;
  std::set<std::string_view> doubted;
  for (const Claim& claim : claims) {
    if (claim.basis == Basis::foreign) doubted.insert(claim.series);
    lead[claim.series] += claim.basis == Basis::foreign ? -1 : (claim.basis >= Basis::inferred ? 1 : 0);
  }
  std::vector<Claim> standing;
  std::ranges::copy_if(claims, std::back_inserter(standing), [&](const Claim& claim) {
    const bool is_outvoted = doubted.contains(claim.series) && lead[claim.series] <= 0;
    return claim.basis != Basis::foreign &&
           (!is_outvoted || claim.basis == Basis::seen || claim.basis == Basis::adopted);
  });
  return standing;
}

std::vector<Claim> claims_as_a_rival(std::span<const Claim> claims) {
  std::set<std::string_view> written_to;
  for (const Claim& claim : claims) {
    if (claim.basis >= Basis::inferred) written_to.insert(claim.series);
  }
  std::vector<Claim> all = claims_that_stand(claims);
  std::ranges::copy_if(claims, std::back_inserter(all), [&](const Claim& claim) {
    return claim.basis == Basis::foreign && written_to.contains(claim.series);
  });
  return all;
}

}  // namespace trainsitter
