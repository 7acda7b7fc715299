#include "observe/gpu_sampler.hpp"

#include "base/contains.hpp"
#include "gpu/visible_gpus.hpp"
#include "host/environment.hpp"

namespace trainsitter {

void GpuSampler::stand_down() {
  stands_down_ = true;
  reader_.reset();
  gpus_.clear();
  trouble_.reset();
  meter_ = {};
}

void GpuSampler::tick(const TrainingStatus& training, const ProcessTree* tree, Time now) {
  if (stands_down_) return;
  if (const auto survey = reader_ ? reader_->take(now) : std::nullopt) take(*survey, training, tree);
  if (reader_) {
    ask(training, now);
  } else if (tree != nullptr) {
    meter_cpu_and_steps(training);
  }
}

void GpuSampler::ask(const TrainingStatus& training, Time now) {
  if (now < next_reading_ || reader_->awaits_answer()) return;
  next_reading_ = now + Seconds{trouble_ ? 30 : 1.9};
  const auto is_due = [&](Time& next, Seconds interval) { return now >= next && (next = now + interval, true); };
  // Other people's GPUs are looked at only to see whether the job has come to them.
  std::vector<int> boards;
  if (training.has_stepped && !is_due(next_of_all_, Seconds{10})) {
    if (gpus_.empty()) return;
    for (const Gpu& gpu : gpus_) boards.push_back(gpu.index);
  }
  const bool with_health = boards.empty() && is_due(next_of_health_, Seconds{29});
  reader_->ask(with_health ? ReadingDepth::health : ReadingDepth::pulse, boards);
}

void GpuSampler::take(const GpuSurvey& survey, const TrainingStatus& training, const ProcessTree* tree) {
  trouble_ = survey.trouble;
  if (is_judged_) samples_.push_back({.time = survey.time, .driver_trouble = trouble_});
  if (survey.gpus.empty()) {
    if (!has_read_ && !reader_->awaits_answer()) reader_.reset();
    for (Gpu& gpu : gpus_) gpu = gpu.without_readings();
    return;
  }
  has_read_ = true;
  read_at_ = survey.time;
  if (tree == nullptr) {
    gpus_ = visible_gpus(survey, own_variable);
    return;
  }
  gpus_ = job_gpus_.select(survey, job_in(survey, training, *tree));
  is_judged_ = !gpus_.empty();
  samples_.push_back({survey.time, gpus_, is_judged_ ? trouble_ : std::nullopt});
  meter_.add_gpus(survey, gpus_);
  meter_cpu_and_steps(training);
  series_.add(gpus_);
}

JobGpus::Job GpuSampler::job_in(const GpuSurvey& survey, const TrainingStatus& training,
                                const ProcessTree& tree) const {
  const auto first_step = training.first;
  JobGpus::Job job{.given = given_,
                   .is_starting = !first_step || survey.time < first_step->time + Seconds{15},
                   .is_partial = is_partial_,
                   .allowed = given_};
  // Among boards of one kind, an index means the same in either of CUDA's orders.
  const auto is_like_first = [&](const Gpu& gpu) {
    return gpu.name == survey.gpus[0].name && gpu.state == GpuState::ok && !gpu.is_sliced;
  };
  if (given_.empty() && sees_start_ && restricts_gpus(own_variable) &&
      std::ranges::all_of(survey.gpus, is_like_first)) {
    for (const Gpu& gpu : visible_gpus(survey, own_variable)) job.allowed.push_back(gpu.uuid);
  }
  for (const auto& [pid, member] : tree.members()) job.pids.insert(pid);
  if (job.pids.empty() || !given_.empty() || job_gpus_.knows_pids()) return job;
  // A launcher may set the variables for what it starts.
  const auto largest = std::ranges::max_element(tree.members(), {},
                                                [](const auto& entry) { return entry.second.status.resident_bytes; });
  const VariableLookup variable = [pid = largest->first](std::string_view name) { return variable_of(pid, name); };
  job.is_restricted = restricts_gpus(variable);
  for (const auto& [pid, member] : tree.members()) {
    // A process with CUDA has threads of its own.
    if (job.holds_gpu != true && (member.status.threads > 1 || pid == largest->first))
      job.holds_gpu = std::max(job.holds_gpu, has_gpu_open(pid));
  }
  for (const Gpu& gpu : visible_gpus(survey, variable)) job.visible.push_back(gpu.uuid);
  return job;
}

void GpuSampler::meter_cpu_and_steps(const TrainingStatus& training) {
  if (!cpu_energy_) cpu_energy_.emplace();
  if (const auto joules = cpu_energy_->take_joules()) meter_.add_cpu(*joules);
  if (meter_.energy()) meter_.note_step(training.step());
}

void GpuSampler::finish(const TrainingStatus& training, const ProcessTree* tree) {
  if (!reader_ || !has_read_) return;
  const Time deadline = steady_now() + Seconds{5};
  if (const auto survey = reader_->take(deadline)) take(*survey, training, tree);
  reader_->ask(ReadingDepth::health);
  if (const auto survey = reader_->take(deadline)) take(*survey, training, tree);
}

void GpuSampler::begin_attempt() {
  job_gpus_.begin_attempt();
  meter_.note_step(std::nullopt);
}

std::optional<std::string> GpuSampler::remark() const {
  if (trouble_ && !is_judged_) return fmt::format("The checks on GPUs are off: {}.", *trouble_);
  return std::nullopt;
}

std::span<const Gpu> GpuSampler::fresh(Time now) const {
  return is_judged_ && now - read_at_ < Seconds{10} ? gpus_ : std::span<const Gpu>{};
}

std::vector<Gpu> GpuSampler::gpus_of(int pid, Time now) const {
  std::vector<Gpu> gpus;
  std::ranges::copy_if(fresh(now), std::back_inserter(gpus), [&](const Gpu& gpu) {
    return !job_gpus_.knows_pids() || contains(gpu.listed_processes(), pid, &GpuProcess::pid);
  });
  return gpus;
}

const Gpu* GpuSampler::gpu_of_rank(int pid, std::size_t place, std::size_t ranks, Time now) const {
  const std::span<const Gpu> gpus = fresh(now);
  if (!job_gpus_.knows_pids()) return gpus.size() == ranks ? &gpus[place] : nullptr;
  // A rank often has a small context on the first GPU too.
  const Gpu* own = nullptr;
  std::optional<std::uint64_t> most;
  for (const Gpu& gpu : gpus) {
    for (const GpuProcess& process : gpu.listed_processes()) {
      if (process.pid == pid && (own == nullptr || process.memory_bytes > most))
        std::tie(own, most) = std::pair{&gpu, process.memory_bytes};
    }
  }
  return own;
}

std::vector<Gpu> GpuSampler::undrained() const {
  std::vector<Gpu> gpus;
  std::ranges::copy_if(gpus_, std::back_inserter(gpus), [&](const Gpu& gpu) {
    return is_judged_ && gpu.state == GpuState::ok && !job_gpus_.has_drained(gpu);
  });
  return gpus;
}

}  // namespace trainsitter
