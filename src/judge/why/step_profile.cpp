#include "judge/why/step_profile.hpp"

#include <ranges>

#include "judge/why/step_phases.hpp"

namespace trainsitter {
namespace {

constexpr std::int64_t least_samples = 40;
constexpr std::size_t most_hot_lines = 10;

using Recordings = std::vector<const StackRecording*>;
using LineKey = std::tuple<std::string, std::string, int>;

LineKey key_of(const Frame& frame) { return {frame.file, frame.function, frame.line}; }

template <typename Key>
Key largest_in(const std::map<Key, double>& counts) {
  return std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first;
}

// The samples of one line.
struct LineCount {
  double count = 0;
  std::map<StepPhase, double> phases;
  std::map<std::string, double> calls;
  bool is_in_worker = false;

  void add(const StackMeaning& meaning, double weight) {
    count += weight;
    phases[meaning.phase] += weight;
    calls[meaning.called != nullptr ? meaning.called->function : ""] += weight;
  }

  std::string main_call() const { return 2 * calls.at(largest_in(calls)) > count ? largest_in(calls) : ""; }
};

// What one pause happens to cover is not the job's pace.
class Recurrence {
 public:
  void note(const StackRecording& recording, std::int64_t count) {
    counts_[recording.began] += count;
    has_steps_ |= recording.steps.value_or(3) >= 3;
  }

  bool holds(std::size_t samplings) const {
    const auto times = std::ranges::count_if(counts_, [](const auto& entry) { return entry.second >= 5; });
    return samplings <= 1 ? has_steps_ : times >= 2;
  }

 private:
  std::map<Time, std::int64_t> counts_;
  bool has_steps_ = false;
};

// The samples of the user's functions, or of their lines where those are to be told apart.
class WorkCount {
 public:
  void add(const LineKey& key, const StackRecording& recording, const StackMeaning& meaning, std::int64_t count) {
    Entry& entry = entries_[key];
    entry.count += static_cast<double>(count);
    entry.lines[meaning.own->line].add(meaning, static_cast<double>(count));
    entry.recurrence.note(recording, count);
  }

  std::optional<HostWork> largest(double samples, std::size_t samplings) const {
    std::optional<HostWork> work;
    for (const auto& [key, entry] : entries_) {
      const double share = std::min(1.0, entry.count / samples);
      if (!entry.recurrence.holds(samplings) || (work && work->share >= share)) continue;
      const auto& [line, top] = *std::ranges::max_element(entry.lines, {}, [](auto& one) { return one.second.count; });
      work = {{std::get<1>(key), std::get<0>(key), line}, top.main_call(), share};
    }
    return work;
  }

 private:
  struct Entry {
    double count = 0;
    std::map<int, LineCount> lines;
    Recurrence recurrence;
  };

  std::map<LineKey, Entry> entries_;
};

bool may_be_host_work(const StackMeaning& meaning) {
  const bool has_rule_of_its_own = contains(
      std::array{StepPhase::data, StepPhase::saving, StepPhase::evaluation, StepPhase::communication}, meaning.phase);
  return meaning.own != nullptr && !meaning.is_one_off && !meaning.is_in_framework && !has_rule_of_its_own;
}

class StackTally {
 public:
  explicit StackTally(const Recordings& recordings) : reader_{recordings} {
    for (const StackRecording* const one : recordings) one->is_worker ? count_worker(*one) : count_trainer(*one);
    pass_waits_to_workers();
  }

  std::optional<StackEvidence> evidence() const {
    if (samples_ < least_samples) return std::nullopt;
    const auto all = static_cast<double>(samples_);
    StackEvidence evidence{.profile = {.samples = samples_},
                           .computing = computing_.largest(all, whole_samplings_.size()),
                           .without_gil = whole_lines_.largest(all, whole_samplings_.size()),
                           .own_loading_share = loading_.holds(whole_samplings_.size()) ? own_loading_ / all : 0,
                           .has_torch = has_torch_};
    if (active_samples_ > 0) evidence.active_share = active_ / active_samples_;
    StepProfile& profile = evidence.profile;
    for (const auto& [began, length] : samplings_) {
      profile.sampled += length;
      profile.samplings.push_back(began);
    }
    for (const auto& [phase, count] : phases_) profile.phases[static_cast<std::size_t>(phase)] = count / all;
    for (const auto& [key, line] : lines_) {
      const auto& [file, function, number] = key;
      profile.hot_lines.push_back(
          {{function, file, number}, line.count / all, largest_in(line.phases), line.main_call(), line.is_in_worker});
    }
    return evidence;
  }

 private:
  void count_trainer(const StackRecording& recording) {
    samplings_[recording.began] = recording.length;
    has_torch_ |= recording.has_torch;
    const std::int64_t before = samples_;
    for (const SampledStack& stack : recording.stacks) count_stack(recording, stack);
    if (samples_ - before >= least_samples) whole_samplings_.insert(recording.began);
    if (recording.active_share) {
      active_ += *recording.active_share * static_cast<double>(samples_ - before);
      active_samples_ += static_cast<double>(samples_ - before);
    }
    for (const SampledStack& stack : recording.with_gil) {
      const StackMeaning meaning = reader_.meaning_of(recording, stack);
      if (may_be_host_work(meaning) && !meaning.is_in_host_library) count_computing(recording, meaning, stack.count);
    }
  }

  void count_stack(const StackRecording& recording, const SampledStack& stack) {
    const StackMeaning meaning = reader_.meaning_of(recording, stack);
    if (meaning.is_one_off) return;
    const auto count = static_cast<double>(stack.count);
    samples_ += stack.count;
    phases_[meaning.phase] += count;
    if (meaning.waits_for_workers) {
      waits_.emplace_back(meaning, count);
      return;
    }
    if (meaning.phase == StepPhase::data) {
      own_loading_ += count;
      loading_.note(recording, stack.count);
    }
    if (meaning.own != nullptr) lines_[key_of(*meaning.own)].add(meaning, count);
    if (!may_be_host_work(meaning)) return;
    whole_lines_.add(key_of(*meaning.own), recording, meaning, stack.count);
    if (meaning.is_in_host_library) count_computing(recording, meaning, stack.count);
  }

  void count_computing(const StackRecording& recording, const StackMeaning& meaning, std::int64_t count) {
    computing_.add({meaning.own->file, meaning.own->function, 0}, recording, meaning, count);
  }

  void count_worker(const StackRecording& recording) {
    for (const SampledStack& stack : recording.stacks) {
      const auto fetches = [&](std::uint32_t place) { return recording.frames[place].file.ends_with("/fetch.py"); };
      const StackMeaning meaning = reader_.meaning_of(recording, stack);
      if (meaning.is_one_off || std::ranges::none_of(stack.frames, fetches)) continue;
      fetching_ += static_cast<double>(stack.count);
      if (meaning.own != nullptr) fetches_.emplace_back(meaning, stack.count);
    }
  }

  // The time that a trainer waits for its workers goes to the lines that they are in.
  void pass_waits_to_workers() {
    double waited = 0;
    double passed_share = 0;
    for (const auto& [meaning, count] : waits_) waited += count;
    for (const auto& [meaning, count] : fetches_) {
      if (waited == 0) break;
      passed_share += count / fetching_;
      LineCount& line = lines_[key_of(*meaning.own)];
      line.is_in_worker |= line.count == 0;
      line.add(meaning, waited * count / fetching_);
    }
    for (const auto& [meaning, count] : waits_) {
      if (meaning.own != nullptr) lines_[key_of(*meaning.own)].add(meaning, count * std::max(0.0, 1 - passed_share));
    }
  }

  StackReader reader_;
  std::int64_t samples_ = 0;
  std::map<Time, Seconds> samplings_;
  std::set<Time> whole_samplings_;
  std::map<StepPhase, double> phases_;
  std::map<LineKey, LineCount> lines_;
  std::vector<std::pair<StackMeaning, double>> waits_;
  std::vector<std::pair<StackMeaning, double>> fetches_;
  double fetching_ = 0;
  double own_loading_ = 0;
  Recurrence loading_;
  WorkCount computing_;
  WorkCount whole_lines_;
  bool has_torch_ = false;
  double active_ = 0;
  double active_samples_ = 0;
};

Recordings taken_during(const Observations& run, std::span<const Moment> moments) {
  Recordings recordings;
  for (const StackRecording& recording : run.stacks.recordings) {
    const Time middle = recording.began + recording.length / 2;
    const auto covers = [&](const Moment& moment) {
      // The present moment has not been recorded yet.
      const bool is_latest = moment.end == run.moments.back().end;
      return moment.end - moment.duration < middle + Seconds{1} && (recording.began < moment.end || is_latest);
    };
    if (std::ranges::any_of(moments, covers)) recordings.push_back(&recording);
  }
  return recordings;
}

void keep_largest(std::vector<HotLine>& lines) {
  std::erase_if(lines, [](const HotLine& line) { return line.share < 0.01; });
  std::ranges::stable_sort(lines, std::greater{}, &HotLine::share);
  lines.resize(std::min(lines.size(), most_hot_lines));
}

}  // namespace

std::optional<StackEvidence> weigh_stacks(const Observations& run, std::span<const Moment> moments,
                                          std::optional<int> rank) {
  Recordings recordings = taken_during(run, moments);
  if (!rank || !contains(recordings, rank, &StackRecording::rank)) rank.reset();
  std::erase_if(recordings, [&](const StackRecording* one) { return rank && one->rank != rank; });
  auto evidence = StackTally{recordings}.evidence();
  if (!evidence) return std::nullopt;
  evidence->profile.rank = rank;
  keep_largest(evidence->profile.hot_lines);
  return evidence;
}

std::optional<StepProfile> merge_profiles(std::span<const StepProfile> profiles) {
  if (profiles.empty()) return std::nullopt;
  StepProfile whole;
  for (const StepProfile& profile : profiles) whole.samples += profile.samples;
  for (const StepProfile& profile : profiles) {
    const double weight = static_cast<double>(profile.samples) / static_cast<double>(whole.samples);
    whole.samplings.insert(whole.samplings.end(), profile.samplings.begin(), profile.samplings.end());
    whole.sampled = std::max(whole.sampled, profile.sampled);
    for (std::size_t at = 0; at < whole.phases.size(); ++at) whole.phases[at] += weight * profile.phases[at];
    for (HotLine line : profile.hot_lines) {
      line.share *= weight;
      const auto same = std::ranges::find(whole.hot_lines, line.place, &HotLine::place);
      if (same == whole.hot_lines.end()) {
        whole.hot_lines.push_back(std::move(line));
      } else {
        same->share += line.share;
      }
    }
  }
  keep_largest(whole.hot_lines);
  return whole;
}

}  // namespace trainsitter
