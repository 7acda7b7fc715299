#include "observe/stack_sampler.hpp"

#include <cmath>
#include <thread>

#include "base/text.hpp"
#include "store/stack_files.hpp"

namespace trainsitter {
namespace {

constexpr Seconds shortest_sampling{5};
constexpr std::int64_t samples_wanted = 200;
constexpr std::size_t most_recordings = 32;

bool is_main_thread(std::string_view name) { return name.ends_with(": MainThread"); }

// A job may train in another thread than its first.
const StacksByThread::value_type& training_thread(const StacksByThread& threads) {
  const auto claim = [](const auto& thread) {
    const auto learns = [](const Frame& frame) {
      return frame.file.contains("/torch/optim/") ||
             (frame.file.ends_with("/torch/_tensor.py") && bare_name(frame.function) == "backward");
    };
    const auto stacks =
        std::ranges::count_if(thread.second, [&](const auto& one) { return std::ranges::any_of(one.frames, learns); });
    const bool is_main = is_main_thread(thread.first);
    // The first thread of such a job only waits, in one place.
    return std::tuple{stacks > 0, is_main && thread.second.size() > 2, stacks, is_main, thread.second.size()};
  };
  return *std::ranges::max_element(threads, {}, claim);
}

class FrameTable {
 public:
  explicit FrameTable(std::vector<Frame>& frames) : frames_{frames} {}

  // Stacks that differ only in the lines of libraries become one.
  void add(std::span<const CountedStack> stacks, std::vector<SampledStack>& kept) {
    constexpr std::size_t deepest = 200;
    std::map<std::vector<std::uint32_t>, std::int64_t> counts;
    for (const auto& [frames, count] : stacks) {
      std::vector<std::uint32_t> places;
      for (std::size_t at = 0; at < frames.size(); ++at) {
        if (at < deepest / 2 || at + deepest / 2 >= frames.size()) places.push_back(place_of(frames[at]));
      }
      counts[places] += count;
    }
    for (const auto& [places, count] : counts) kept.push_back({places, count});
  }

 private:
  std::uint32_t place_of(Frame frame) {
    if (is_library_file(frame.file)) frame.line = 0;
    const auto [entry, is_new] = places_.try_emplace({frame.file, frame.function, frame.line}, frames_.size());
    if (is_new) frames_.push_back(std::move(frame));
    return entry->second;
  }

  std::vector<Frame>& frames_;
  std::map<std::tuple<std::string, std::string, int>, std::uint32_t> places_;
};

// The time for which a process's first thread has run or been ready to.
std::optional<Seconds> active_time_of(pid_t pid) {
  const std::string text = read_file(proc_path(pid, "schedstat")).value_or("");
  const std::vector<std::string_view> words = split_at_spaces(text);
  if (words.size() < 2) return std::nullopt;
  return std::chrono::nanoseconds{parse_integer(words[0]).value_or(0) + parse_integer(words[1]).value_or(0)};
}

std::optional<std::int64_t> position_of(const TrainingStatus& training) {
  return training.position().transform([](const Position& position) { return position.index; });
}

}  // namespace

void fill_recording(StackRecording& recording, const StacksByThread& all, const StacksByThread& with_gil) {
  if (all.empty()) return;
  FrameTable table{recording.frames};
  const auto& [trainer, of_trainer] = training_thread(all);
  table.add(of_trainer, recording.stacks);
  if (all.size() > 1 && !is_main_thread(trainer)) recording.active_share.reset();
  for (const auto& [thread, stacks] : with_gil) table.add(stacks, recording.with_gil);
}

StackSampler::StackSampler(Path run, Path folder, bool begins_at_once)
    : run_{std::move(run)}, folder_{std::move(folder)}, is_asked_{begins_at_once} {
  if (folder_.empty()) return;
  samples_ = read_stack_samples(folder_);
  answered_ = stack_samples_requested(run_);
}

void StackSampler::tick(const Job& job, Time now) {
  if (!targets_.empty()) return follow(job, now);
  constexpr Seconds longest_on_demand{10};
  const auto requested = run_.empty() ? std::nullopt : stack_samples_requested(run_);
  if (std::exchange(is_asked_, false) || std::exchange(answered_, requested) != requested) {
    begin(job, longest_on_demand, now);
    if (targets_.empty()) collect(now);
    return;
  }
  if (!job.training.has_stepped || job.training.steps_are_over()) return stepping_since_.reset();
  // The first steps are unlike the rest.
  if (!stepping_since_) next_ = std::max(next_, *(stepping_since_ = now) + Seconds{0.9});
  if (now >= next_) begin(job, Seconds{200}, now);
}

// The rank that waits least holds up the others, so it is always one of them.
std::vector<pid_t> StackSampler::trainers_in_turn(const Job& job) {
  std::multimap<double, pid_t> by_waiting;
  for (const auto& [pid, rank] : job.roles.trainers) {
    const bool is_known = job.latest != nullptr && rank && job.latest->rank_waits.contains(*rank);
    if (is_python(pid)) by_waiting.emplace(is_known ? job.latest->rank_waits.at(*rank) : 1, pid);
  }
  std::vector<pid_t> pids;
  for (const auto& [waiting, pid] : by_waiting) pids.push_back(pid);
  if (pids.size() <= 2) return pids;
  std::sort(pids.begin() + 1, pids.end());
  return {pids[0], pids[1 + turn_++ % (pids.size() - 1)]};
}

void StackSampler::begin(const Job& job, Seconds longest, Time now) {
  const auto step_time = job.latest != nullptr ? (*job.latest)[Gauge::seconds_per_step] : std::nullopt;
  // A part of one step would give a false picture of the whole.
  const Seconds steps = 5 * step_time.transform([](double one) { return Seconds{one}; })
                                .value_or(job.training.usual_interval.value_or(Seconds{0}));
  const std::int64_t seconds = std::llround(std::clamp(steps, shortest_sampling, longest).count());
  const PySpyRecorder::Options options{seconds, samples_wanted / seconds};
  began_ = now;
  deadline_ = now + Seconds{1.3 * static_cast<double>(seconds)};
  next_ = now + Seconds{30};
  first_position_ = position_of(job.training);
  const std::vector<pid_t> trainers = trainers_in_turn(job);
  for (const pid_t pid : trainers)
    add_target(pid, {.began = now + job.clock_offset, .rank = job.roles.trainers.at(pid)}, options);
  if (trainers.empty() || job.roles.loader_workers.empty()) return;
  // Those of an evaluation's loader may be idle.
  const pid_t worker = *std::ranges::max_element(job.roles.loader_workers, {}, [&](pid_t pid) {
    const auto member = job.tree.members().find(pid);
    if (member == job.tree.members().end()) return std::pair{false, Seconds{0}};
    return std::pair{member->second.status.parent == trainers[0], member->second.status.own_cpu_time};
  });
  add_target(worker, {.began = now + job.clock_offset, .rank = job.roles.trainers.at(trainers[0]), .is_worker = true},
             {seconds, std::max<std::int64_t>(1, options.rate / 2)});
}

void StackSampler::add_target(pid_t pid, StackRecording recording, const PySpyRecorder::Options& options) {
  Target& target = targets_.emplace_back();
  target.pid = pid;
  target.recording = std::move(recording);
  target.active_at_first = active_time_of(pid);
  target.all.emplace(pid, options);
  if (target.recording.is_worker) return;
  target.with_gil.emplace(pid, PySpyRecorder::Options{options.seconds, options.rate, true});
  if (!with_torch_.contains(pid) && read_file(proc_path(pid, "maps")).value_or("").contains("libtorch"))
    with_torch_.insert(pid);
  target.recording.has_torch = with_torch_.contains(pid);
}

void StackSampler::follow(const Job& job, Time now) {
  const auto position = position_of(job.training);
  bool is_over = true;
  for (Target& target : targets_) {
    if (position && first_position_) target.recording.steps = *position - *first_position_;
    const auto active = active_time_of(target.pid);
    if (active && target.active_at_first && job.tree.members().contains(target.pid))
      target.recording.active_share = (*active - *target.active_at_first) / (now - began_);
    is_over &= target.has_ended();
  }
  // What a job does after its last step is no part of them.
  if (is_over || now > deadline_ || (first_position_ && job.training.steps_are_over())) finish(now);
}

void StackSampler::finish(Time now) {
  if (targets_.empty()) return;
  for (const Target& target : targets_) {
    target.all->interrupt();
    if (target.with_gil) target.with_gil->interrupt();
  }
  // It heeds the signal at its next sample.
  for (const Time until = steady_now() + Seconds{0.2};
       !std::ranges::all_of(targets_, &Target::has_ended) && steady_now() < until;)
    std::this_thread::sleep_for(std::chrono::milliseconds{2});
  collect(now);
}

void StackSampler::collect(Time now) {
  Seconds cpu_time{0};
  for (Target& target : targets_) {
    const auto all = target.all->stacks();
    cpu_time += target.all->cpu_time() + (target.with_gil ? target.with_gil->cpu_time() : Seconds{0});
    // Workers come and go, and a trainer that has just ended cannot be read either.
    if (!target.recording.is_worker && (all || is_python(target.pid)))
      samples_.trouble = all ? "" : all.error().message;
    if (!all || all->empty()) continue;
    target.recording.length = now - began_;
    fill_recording(target.recording, *all,
                   target.with_gil ? target.with_gil->stacks().value_or(StacksByThread{}) : StacksByThread{});
    samples_.recordings.push_back(std::move(target.recording));
  }
  targets_.clear();
  thin_out();
  if (!folder_.empty()) std::ignore = write_stack_samples(folder_, samples_);
  // Sampling takes at most a hundredth of a core at first, and a thousandth later.
  const Seconds age = now - stepping_since_.value_or(now);
  next_ =
      now + std::max(std::clamp(2 * age, Seconds{10}, Seconds{600}), cpu_time * std::clamp(age.count(), 100., 1000.));
}

// Of the recordings that were taken together, those go that are closest in time to the ones before them.
void StackSampler::thin_out() {
  std::vector<StackRecording>& kept = samples_.recordings;
  while (kept.size() > most_recordings) {
    std::pair<Seconds, Time> closest{Seconds::max(), kept[0].began};
    for (std::size_t at = 1; kept[at].began != kept.back().began; ++at) {
      if (kept[at].began != kept[at - 1].began)
        closest = std::min(closest, {kept[at].began - kept[at - 1].began, kept[at].began});
    }
    std::erase_if(kept, [&](const StackRecording& one) { return one.began == closest.second; });
  }
}

}  // namespace trainsitter
