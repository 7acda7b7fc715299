#include <csignal>

#include "base/units.hpp"
#include "control/supervisor.hpp"

// The part of the supervisor that sees the end of a run into its mirror.
namespace trainsitter {
namespace {

// The machine may be switched off next, so an outage is worth sitting out.
constexpr Seconds patience_with_outage{600};

}  // namespace

bool Supervisor::await_mirror() {
  const Time began = steady_now();
  const int signals_before = stop_signals_;
  const bool is_signalled = report_.end && report_.end->exit && report_.end->exit->stop_signal;
  const Time deadline = is_signalled ? terminated_.value_or(began) + options_.recovery.grace : Time::max();
  MirrorStatus status = mirror_->status();
  for (; !status.is_idle && !status.is_lost && stop_signals_ == signals_before; status = mirror_->status()) {
    const Time now = steady_now();
    const Seconds stuck = now - std::max(began, status.last_moved);
    // While bytes move, only the end of the machine should end it.
    if (stuck > patience_with_outage || (now > deadline && stuck > Seconds{3})) break;
    if (now - began > Seconds{1}) show_upload_(status);
    job_.wait(*this, now + Seconds{0.05});
  }
  show_upload_(std::nullopt);
  return status.is_idle;
}

void Supervisor::finish_mirror() {
  if (!mirror_) return;
  if (auto index = observer_.verified_checkpoints()) mirror_->offer(std::move(*index), recorder_.record().started);
  const bool is_idle = await_mirror();
  // The job may have moved or deleted a checkpoint before it was sent.
  const MirrorStatus status = mirror_->status();
  has_given_up_mirror_ =
      !is_idle || status.behind_since || (state_.attempt.has_seen_checkpoint && status.newest.empty());
  RunSnapshot run = observer_.take_snapshot(steady_now());
  tell_news(judge(run).findings);
}

bool Supervisor::leave_mirror() {
  if (!mirror_) return true;
  if (has_given_up_mirror_ && (!mirror_->status().is_idle || mirror_->status().is_lost)) return false;
  mirror_->leave();
  const bool has_left = await_mirror();
  if (has_given_up_mirror_) return false;
  const MirrorStatus status = mirror_->status();
  if (has_left) {
    const std::string with = status.newest.empty() ? "no checkpoint" : printable(status.newest, 1000);
    notifier_.tell(Note{"mirror", fmt::format("the run is in {}, with {}", status.place, with)});
  } else {
    notifier_.tell(Note{"trouble", fmt::format("the checkpoints are in {}, but NOT the end of the run's record: {}",
                                               status.place, status.trouble)});
  }
  return has_left;
}

}  // namespace trainsitter
