#include "host/environment.hpp"
#include "host/launchers.hpp"
#include "scheduler/scheduler.hpp"
#include "scheduler/step_drain.hpp"
#include "scheduler/time_limit.hpp"

namespace trainsitter {
namespace {

Result<std::string> wait_for_slurm(std::vector<std::string> command, const std::function<void()>& while_waiting) {
  SlurmAnswer answer = ask_slurm(std::move(command));
  while (!has_come(answer, Seconds{0.5})) while_waiting();
  return answer.get();
}

class Slurm final : public Scheduler {
 public:
  Slurm(const SlurmIdentity& identity, bool wants_requeue)
      : job_{identity.job}, restarts_{identity.restart_count}, requeues_{wants_requeue}, limit_{job_}, steps_{job_} {}

  AllocationStatus tick(const ProcessTree& job, Time now) override {
    steps_.note_launchers(job);
    if (const auto trouble = limit_.tick(now))
      notes_.push_back({"trouble", "the job's time limit is not known, since " + *trouble});
    if (const auto& ban = limit_.ban_on_requeue(); ban && std::exchange(requeues_, false))
      notes_.push_back({"trouble", fmt::format("--requeue is off, since {}; the job will not be stopped early", *ban)});
    return {restarts_, limit_.left(now), limit_.is_about_to_end(now), requeues_};
  }

  std::vector<Note> take_notes() override { return std::exchange(notes_, {}); }

  void begin_attempt() override { steps_.begin_attempt(); }

  Departure clear_nodes(std::span<const std::string> steps_seen, Time now) override {
    return steps_.look(steps_seen, now, notes_);
  }

  void explain(Failure& failure) const override {
    if (failure.cause != Cause::gpu_hardware) return;
    if (!failure.node && own_variable("SLURM_JOB_NUM_NODES").value_or("1") == "1") failure.node = own_node_name();
    if (failure.node)
      failure.advice = fmt::format(
          "Submit again with --exclude={}, and tell the cluster's administrators of that node.", *failure.node);
  }

  bool was_cancelled(const Failure& failure) const override { return failure.evidence.contains("CANCELLED"); }

  RequeueReport requeue(const RequeueRequest& request, const std::function<void()>& while_waiting) override {
    const auto job = look(while_waiting);
    if (!job) return {false, job.error().message};
    if (job->restarts > restarts_) return {true, fmt::format("job {} has been requeued, by itself or by Slurm", job_)};
    if (request.when == RequeueRequest::When::never) return {};
    if (const auto done = requeue(*job, request.when == RequeueRequest::When::if_timed_out, while_waiting); !done)
      return {false, done.error().message};
    if (!request.excluded_node) return {true, "requeued job " + job_};
    // Slurm takes this only for a job that is queued.
    const std::string& node = *request.excluded_node;
    const std::string nodes = job->excluded_nodes.empty() ? node : job->excluded_nodes + "," + node;
    const auto done = wait_for_slurm({"scontrol", "update", "JobId=" + job_, "ExcNodeList=" + nodes}, while_waiting);
    return {true,
            done ? fmt::format("requeued job {}, with {} excluded", job_, node)
                 : fmt::format("requeued job {}, but {} could not be excluded: {}", job_, node, done.error().message)};
  }

 private:
  Result<SlurmJob> look(const std::function<void()>& while_waiting) const {
    return parse_slurm_job(wait_for_slurm({"scontrol", "show", "job", job_}, while_waiting));
  }

  Result<> requeue(const SlurmJob& job, bool only_if_timed_out, const std::function<void()>& while_waiting) const {
    const auto outcome_of = [](const Result<std::string>& answer) {
      return answer ? Result<>{} : std::unexpected(answer.error());
    };
    if (!job.has_timed_out()) {
      if (only_if_timed_out || !job.is_running()) return fail("the job was ended from outside");
      // With this word Slurm passes in silence over a job that has been cancelled since we looked, or has timed out.
      const auto done = wait_for_slurm({"scontrol", "requeue", "Incomplete", job_}, while_waiting);
      const auto after = look(while_waiting);
      if (!after || after->is_running() || after->restarts != job.restarts) return outcome_of(done);
      if (!after->has_timed_out()) return fail("the job was ended from outside");
    }
    return outcome_of(wait_for_slurm({"scontrol", "requeue", job_}, while_waiting));
  }

  std::string job_;
  int restarts_;
  bool requeues_;
  TimeLimit limit_;
  StepDrain steps_;
  std::vector<Note> notes_;
};

}  // namespace

std::unique_ptr<Scheduler> scheduler_of(const RunRecord& run, bool wants_requeue) {
  return run.slurm ? std::make_unique<Slurm>(*run.slurm, wants_requeue) : nullptr;
}

}  // namespace trainsitter
