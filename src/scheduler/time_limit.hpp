#pragma once

#include "scheduler/scontrol.hpp"

namespace trainsitter {

// Knows how long the job may still run. It asks at the start, and then seldom, in case the limit is changed.
class TimeLimit {
 public:
  explicit TimeLimit(std::string job);

  // Returns what went wrong, the first time that anything does.
  std::optional<std::string> tick(Time now);
  std::optional<Seconds> left(Time now) const { return end_ ? std::optional{*end_ - now} : std::nullopt; }
  // Just enough remains to stop the job and requeue it.
  bool is_about_to_end(Time now) const { return end_ && *end_ - now < margin_; }
  // The same answer says if the job cannot be requeued, and why.
  const std::optional<std::string>& ban_on_requeue() const { return ban_on_requeue_; }

 private:
  std::string job_;
  SlurmAnswer answer_;
  Time asked_;
  Time next_question_;
  std::optional<Time> ticked_;
  std::optional<Time> end_;
  Seconds margin_{20};
  std::optional<std::string> ban_on_requeue_;
  int failures_ = 0;
};

}  // namespace trainsitter
