#pragma once

#include "gpu/gpu_reader.hpp"
#include "host/cpu_energy.hpp"
#include "host/process_tree.hpp"
#include "judge/gpus/energy_meter.hpp"
#include "judge/gpus/job_gpus.hpp"
#include "model/run_snapshot.hpp"
#include "observe/gpu_series.hpp"

namespace trainsitter {

// Reads and meters the GPUs of a live job. Only finish() waits for the driver.
class GpuSampler {
 public:
  // `sees_start`: the job has only just been started.
  explicit GpuSampler(bool sees_start) : job_gpus_{sees_start}, sees_start_{sees_start} {}

  void set_given(std::vector<std::string> uuids) { given_ = std::move(uuids); }
  void note_hidden_processes() { is_partial_ = true; }
  // The nodes' samplers read and meter the job's GPUs, also those of this machine.
  void stand_down();
  void continue_from(const Energy& earlier) { meter_.continue_from(earlier); }

  // With no tree, the GPUs are shown and give no samples.
  void tick(const TrainingStatus& training, const ProcessTree* tree, Time now);
  void record(SeriesWriter& writer, Time now, Seconds age) { series_.write(writer, energy(), now, age); }
  // A last reading, for what happened as the job died.
  void finish(const TrainingStatus& training, const ProcessTree* tree);
  void begin_attempt();
  std::vector<GpuSample> take_samples() { return std::exchange(samples_, {}); }

  const std::vector<Gpu>& gpus() const { return gpus_; }
  std::optional<Energy> energy() const { return meter_.energy(); }
  std::optional<std::string> remark() const;

  // The job's, or none if the readings are old.
  std::span<const Gpu> fresh(Time now) const;
  // Those of them that one process uses, or all if that is not known.
  std::vector<Gpu> gpus_of(int pid, Time now) const;
  // The one that a rank works on. Without the driver's pids, the ranks have the job's GPUs in their order.
  const Gpu* gpu_of_rank(int pid, std::size_t place, std::size_t ranks, Time now) const;
  // Those on which an ended job's memory is still held.
  std::vector<Gpu> undrained() const;

 private:
  void ask(const TrainingStatus& training, Time now);
  void take(const GpuSurvey& survey, const TrainingStatus& training, const ProcessTree* tree);
  JobGpus::Job job_in(const GpuSurvey& survey, const TrainingStatus& training, const ProcessTree& tree) const;
  void meter_cpu_and_steps(const TrainingStatus& training);

  std::optional<GpuReader> reader_{std::in_place};  // Until the machine proves to have no GPU.
  std::optional<CpuEnergy> cpu_energy_;
  JobGpus job_gpus_;
  bool sees_start_;
  EnergyMeter meter_;
  GpuSeries series_;
  std::vector<std::string> given_;
  std::vector<Gpu> gpus_;
  std::vector<GpuSample> samples_;
  std::optional<std::string> trouble_;
  bool has_read_ = false;
  bool is_judged_ = false;
  bool is_partial_ = false;
  bool stands_down_ = false;
  Time read_at_;
  Time next_reading_;
  Time next_of_all_;
  Time next_of_health_;
};

}  // namespace trainsitter
