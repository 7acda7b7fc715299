#include "scheduler/time_limit.hpp"

#include "base/text.hpp"
#include "host/environment.hpp"
#include "host/process.hpp"

namespace trainsitter {

TimeLimit::TimeLimit(std::string job) : job_{std::move(job)} {
  const auto end = parse_integer(own_variable("SLURM_JOB_END_TIME").value_or(""));
  if (end && time_at(static_cast<double>(*end)) > wall_now())
    end_ = steady_now() + (time_at(static_cast<double>(*end)) - wall_now());
}

std::optional<std::string> TimeLimit::tick(Time now) {
  constexpr Seconds usual_interval{900};
  constexpr Seconds last_look{60};
  // Slurm does not count the time for which it suspends a job.
  if (const Seconds gap = now - std::exchange(ticked_, now).value_or(now); gap > Seconds{30}) {
    if (end_) *end_ += gap;
    answer_ = {};
    next_question_ = now;
  }
  if (!answer_.valid() && now >= next_question_) {
    answer_ = ask_slurm({"scontrol", "show", "job", job_});
    asked_ = now;
  }
  if (!answer_.valid() || !has_come(answer_)) return std::nullopt;
  const auto job = parse_slurm_job(answer_.get());
  if (!job) {
    next_question_ = now + std::min(usual_interval, Seconds{60} * ++failures_);
    return failures_ == 1 && !end_ ? std::optional{job.error().message} : std::nullopt;
  }
  end_ = job->time_left ? std::optional{asked_ + *job->time_left} : std::nullopt;
  ban_on_requeue_ = job->ban_on_requeue;
  margin_ = std::min(Seconds{20}, job->limit.value_or(usual_interval) / 6);
  next_question_ = now + usual_interval;
  if (end_ && *end_ - now > 2 * last_look) next_question_ = std::min(next_question_, *end_ - last_look);
  return std::nullopt;
}

}  // namespace trainsitter
