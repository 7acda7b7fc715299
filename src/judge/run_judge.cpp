#include "judge/run_judge.hpp"

#include "judge/why/memory_growth.hpp"

namespace trainsitter {

void RunJudge::judge(const RunSnapshot& run, const std::optional<AllocationStatus>& allocation) {
  const TrainingStatus& training = run.training;
  of_logs_.update(run.of_logs);
  of_nodes_.update(run.of_nodes);
  book_.set_time(run.time);
  if (std::exchange(attempt_began_, run.attempt_began).value_or(run.attempt_began) != run.attempt_began) {
    gpu_health_.begin_attempt();
    tensors_.begin_attempt();
    memory_growth_.clear("the job was restarted");
    activity_ = {};
  }
  tensors_.judge(run.tensors);
  if (run.disk) disk_.judge(*run.disk);
  for (const GpuSample& sample : run.gpus) judge_gpus(sample, training);
  if (run.checkpoints_are_new)
    checkpoints_.judge(run.checkpoints->survey, {training.progress, run.checkpoints->disk, pruned_to_, true,
                                                 run.checkpoints->in_spare ? &*run.checkpoints->in_spare : nullptr});
  if (run.mirror) mirror_.judge(*run.mirror, run.time);
  if (run.load) judge_memory(*run.load);
  if (allocation && allocation->time_left > Seconds{0} && training.first && training.last) {
    deadline_.judge(
        {training.progress, training.last->time - training.first->time, *allocation->time_left, allocation->requeues});
  }
  judge_stall(run);
}

void RunJudge::judge_gpus(const GpuSample& sample, const TrainingStatus& training) {
  gpu_health_.judge_driver(sample.driver_trouble);
  if (!sample.gpus) return;
  gpu_health_.judge(*sample.gpus, sample.time, training.step());
  if (training.is_stepping) gpu_activity_.learn(*sample.gpus, sample.time, training.step());
}

void RunJudge::judge_memory(const Observations& load) {
  // A warning needs firmer ground than an answer to a question, and one that is open needs less to stay so.
  if (auto growth = find_memory_growth(load.moments, load, memory_growth_.is_open() ? 1000 : 50))
    return memory_growth_.raise(std::move(*growth));
  memory_growth_.clear("it no longer grows so", Severity::info);
}

void RunJudge::judge_stall(const RunSnapshot& run) {
  recorded_.observe(run);
  if (run.processes) {
    TreeSnapshot tree = *run.processes;
    for (ProcessSnapshot& process : tree.processes) {
      process.gpu_work = gpu_activity_.work_of(process.gpus);
      process.awaits_peers = process.rank && recorded_.waits(*process.rank);
    }
    activity_.observe(std::move(tree), run.training.last_progress);
  }
  quiet_ = activity_.quiet(run.training.last_progress);
  if (!run.quiet_of_nodes) {
    ruling_ = hang_.judge(run, quiet_, recorded_.proof());
    return;
  }
  // Ranks on this machine are counted by their own sampler.
  Quiet here = quiet_;
  here.ranks = {};
  ruling_ = hang_.judge(run, combine(here, *run.quiet_of_nodes), recorded_.proof());
}

Judgement RunJudge::judgement() const {
  Judgement judgement{book_.all(), ruling_, recorded_.failure()};
  for (Finding& finding : judgement.findings) {
    const auto where = whereabouts_.find(finding.id);
    if (where != whereabouts_.end() && !where->second.empty()) finding.evidence += "; " + where->second;
  }
  return judgement;
}

bool RunJudge::lacks_whereabouts(const Finding& finding) const {
  return (finding.kind == FindingKind::stall || finding.kind == FindingKind::hang) && !finding.cleared &&
         !whereabouts_.contains(finding.id);
}

bool RunJudge::lacks_whereabouts() const {
  return std::ranges::any_of(book_.all(), [&](const Finding& finding) { return lacks_whereabouts(finding); });
}

void RunJudge::take_whereabouts(const std::string& whereabouts) {
  std::erase_if(whereabouts_, [&](const auto& entry) { return book_.find(entry.first) == nullptr; });
  for (const Finding& finding : book_.all()) {
    if (lacks_whereabouts(finding)) whereabouts_[finding.id] = recorded_.added_to(whereabouts, finding);
  }
}

std::optional<std::string> RunJudge::fatal_gpu_fault(Time last_progress) const {
  std::optional<std::string> evidence;
  for (const GpuFault& fault : gpu_health_.faults()) {
    if (fault.time + Seconds{10} > last_progress) evidence = fault.evidence;
  }
  return evidence;
}

}  // namespace trainsitter
