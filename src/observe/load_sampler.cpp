#include "observe/load_sampler.hpp"

#include <numeric>

namespace trainsitter {

void LoadSampler::continue_from(std::vector<Moment> moments, Timing timing) {
  for (Moment& moment : moments) timeline_.add(std::move(moment));
  earlier_timing_ = std::move(timing);
}

// What a tracker's process writes beside the training is no save. A child that is started for one is too new to count.
void LoadSampler::count_helpers_writes(const ProcessTree& tree) {
  const ProcessRoles roles = sampler_.roles();
  std::map<pid_t, std::uint64_t> before = std::exchange(helpers_writes_, {});
  for (const auto& [pid, member] : tree.members()) {
    const bool trains = roles.trainers.contains(pid) && member.status.own_cpu_time > Seconds{1};
    if (trains || !tree.members().contains(member.status.parent) || !member.written_bytes) continue;
    helpers_writes_[pid] = *member.written_bytes;
    if (before.contains(pid))
      written_by_helpers_ += *member.written_bytes - std::min(*member.written_bytes, before[pid]);
  }
}

void LoadSampler::note_writes(SourceJudge& judge, const Sample& sample) {
  if (!sample.usage.written_bytes) return;
  count_helpers_writes(sample.tree);
  const double bytes =
      static_cast<double>(*sample.usage.written_bytes) - static_cast<double>(sample.output_bytes + written_by_helpers_);
  if (written_) judge.pauses()->note_writes(written_->first, sample.usage.time, bytes - written_->second);
  written_ = {sample.usage.time, bytes};
}

// The slowest GPU sets the pace of all, so most of these are of the worst.
Moment LoadSampler::gpu_moment(Time now) const {
  using enum Gauge;
  Moment moment{.duration = Seconds{1}};
  std::vector<double> busy;
  for (const Gpu& gpu : gpus_.fresh(now)) {
    const auto raise = [&](Gauge gauge, bool is_so) {
      moment[gauge] = std::max(moment[gauge].value_or(0), is_so ? 1.0 : 0.0);
    };
    if (gpu.utilization_percent) busy.push_back(*gpu.utilization_percent);
    raise(gpu_shared_share, gpu.is_shared == true);
    if (gpu.throttles) raise(gpu_slowed_share, gpu.slowdown().has_value());
    if (gpu.throttles)
      raise(gpu_capped_share, gpu.has(Throttle::power_cap) &&
                                  gpu.power_limit_watts < 0.95 * gpu.default_power_limit_watts.value_or(0) &&
                                  gpu.power_limit_watts);
    if (gpu.clock_mhz && gpu.max_clock_mhz > 0)
      moment[gpu_clock_share] = std::min(moment[gpu_clock_share].value_or(1), *gpu.clock_mhz / *gpu.max_clock_mhz);
  }
  // A GPU that the job has only opened says nothing of those that it works on.
  if (std::ranges::any_of(busy, [](double percent) { return percent >= 50; }))
    std::erase_if(busy, [](double percent) { return percent <= 2; });
  if (!busy.empty())
    moment[gpu_busy_percent] = std::accumulate(busy.begin(), busy.end(), 0.0) / static_cast<double>(busy.size());
  // A rank that waits in NCCL keeps its GPU busy, so the one that they wait for has the idlest.
  const std::map<int, pid_t> ranks = sampler_.ranks();
  for (std::size_t place = 0; const auto& [rank, pid] : ranks) {
    const Gpu* const gpu = gpus_.gpu_of_rank(pid, place++, ranks.size(), now);
    if (gpu != nullptr && gpu->utilization_percent) moment.rank_waits[rank] = *gpu->utilization_percent / 100;
  }
  return moment;
}

const Moment* LoadSampler::tick(SourceJudge& judge, const Sample& sample) {
  const Time now = sample.usage.time;
  began_ = began_.value_or(now);
  sampler_.glance(sample.tree);
  note_writes(judge, sample);
  if (!gpus_.fresh(now).empty()) {
    gpu_moments_.push_back(gpu_moment(now));
    gpu_names_.clear();
    for (const Gpu& gpu : gpus_.fresh(now)) gpu_names_.push_back(gpu.name);
  }
  const bool is_training = judge.has_stepped() && judge.loop_end() == LoopEnd::none;
  if (judge.has_readings() && !first_step_) {
    first_step_ = now;
    silences_.note_training();
  }
  const Seconds age = now - first_step_.value_or(*began_);
  const bool is_close = age < Seconds{120};
  const Seconds shortest{age < Seconds{30} ? 0 : (is_close ? 4.5 : 19.5)};
  if (is_training == was_training_ && now - taken_ < shortest) return nullptr;

  taken_ = now;
  auto moment = sampler_.take(sample.tree, sample.usage);
  const Moment of_gpus = mean_of(std::exchange(gpu_moments_, {}));
  const auto step_time = sample.step_time ? sample.step_time : judge.pauses()->take_step_time();
  // The moment in which the job finishes is training only if it is a long one.
  const bool counts = std::exchange(was_training_, is_training) && (is_training || !is_close);
  if (!moment) return nullptr;
  for (std::size_t at = 0; at < gauge_count; ++at) {
    if (of_gpus.gauges[at]) moment->gauges[at] = of_gpus.gauges[at];
  }
  if (!gpu_names_.empty()) moment->rank_waits = of_gpus.rank_waits;
  if (sample.disk) (*moment)[Gauge::disk_free_bytes] = sample.disk->available_bytes;
  if (counts) (*moment)[Gauge::step] = judge.progress().position.value_or(Position{}).index;
  if (counts && step_time) (*moment)[Gauge::seconds_per_step] = step_time->count();
  timeline_.add(std::move(*moment));
  return &timeline_.moments().back();
}

std::optional<Seconds> LoadSampler::step_time() const {
  const auto seconds = timeline_.moments().empty() ? std::nullopt : timeline_.moments().back()[Gauge::seconds_per_step];
  return seconds ? std::optional{Seconds{*seconds}} : std::nullopt;
}

Timing LoadSampler::timing(const SourceJudge& judge) const {
  Timing timing =
      earlier_timing_.value_or(Timing{silences_.startup(judge.pauses()->first_step_time()), silences_.gaps()});
  timing.pauses = judge.pauses()->times();
  return timing;
}

Observations LoadSampler::observations(const SourceJudge& judge) const {
  return {.moments = timeline_.moments(),
          .surroundings = surroundings(),
          .timing = timing(judge),
          .progress = judge.progress(),
          .is_live = true,
          .gpu_names = gpu_names_};
}

}  // namespace trainsitter
