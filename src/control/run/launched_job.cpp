#include "control/run/launched_job.hpp"

#include <fmt/ranges.h>

#include <csignal>

#include "base/units.hpp"
#include "control/supervisor.hpp"
#include "query/stored_run.hpp"

namespace trainsitter {
namespace {

// Waking costs far more than reading, so a bar that is drawn oftener than this is read in batches.
constexpr Seconds rest_interval{0.5};

std::string pids_text(const std::vector<pid_t>& pids) { return printable(fmt::to_string(fmt::join(pids, ", ")), 100); }

}  // namespace

bool LaunchedJob::wait(Supervisor& supervisor, Time until) {
  const Time rests_until = std::min(steady_now() + rest_interval, supervisor.next_duty());
  if (steady_now() < std::min({next_redraw_by_, until, rests_until})) {
    front_.rest(rests_until);
    take_messages(supervisor);
    return true;
  }
  std::vector<pollfd> watched;
  if (front_.is_closed()) {
    streams_.add_to(watched);
  } else {
    watched.push_back({front_.fd(), POLLIN, 0});
  }
  if (supervisor.attempt_has_ended()) front_.keep_waiting();
  ::poll(watched.data(), watched.size(),
         milliseconds_until(stopper_ ? std::min(until, steady_now() + TreeStopper::step_interval) : until));
  front_.is_closed() ? stand_in_for_front(supervisor, until) : take_messages(supervisor);
  return true;
}

void LaunchedJob::take_messages(Supervisor& supervisor) {
  // Bounded, so that a flood of output cannot keep the checks from running.
  const Time deadline = steady_now() + Seconds{0.1};
  bool draws_often = steady_now() < std::exchange(next_redraw_by_, {});
  while (const auto message = front_.receive()) {
    const MessageHeader& header = message->header;
    draws_often = is_redraw(header.type, message->payload) && header.sent - last_message_ < rest_interval;
    last_message_ = header.sent;
    if (header.lost_bytes > 0) note_gap(supervisor, header.lost_bytes);
    if (header.type == MessageType::ended) return take_end(supervisor, decode_end(message->payload));
    if (header.type == MessageType::output) take_output(supervisor, header, message->payload);
    if (header.type == MessageType::warned)
      supervisor.take_warning(message->payload.at(0), message->payload.at(1) != 0);
    if (header.type == MessageType::terminated) supervisor.take_sigterm();
    if (header.type == MessageType::started) {
      const JobStart start = decode_start(message->payload);
      job_ = start.job;
      is_stop_ordered_ = false;
      // The policy hears of each start before it hears of its end.
      return supervisor.begin_attempt(start.attempt, start.job);
    }
    if (steady_now() > deadline) return front_.tell(MessageType::alive, "");
  }
  if (draws_often && !front_.is_closed()) next_redraw_by_ = from_monotonic(last_message_) + rest_interval;
  if (front_.is_closed())
    supervisor.note({"front_lost", "the front process is gone; the job goes on, and is still recorded"});
}

void LaunchedJob::take_output(Supervisor& supervisor, const MessageHeader& header, std::string_view bytes) {
  recorder_.writer().write_output(bytes);
  const Time sent = from_monotonic(header.sent);
  if (!header.backlogged) supervisor.observer().take_console(header.stream, bytes, sent);
  // While we lag behind, later steps may be waiting to be read.
  if (header.backlogged || steady_now() - sent > Seconds{5}) supervisor.observer().excuse_silence(steady_now());
  if (header.backlogged && !std::exchange(mentioned_flood_, true))
    supervisor.note({"trouble", "the job prints faster than it can be read; some output is recorded but not judged"});
}

void LaunchedJob::note_gap(Supervisor& supervisor, std::uint64_t bytes) {
  const std::string note = fmt::format("{} of output could not be recorded in time", format_bytes(bytes));
  recorder_.writer().write_output("\n[trainsitter: " + note + "]\n");
  if (!std::exchange(mentioned_gap_, true)) supervisor.note({"trouble", note});
}

void LaunchedJob::take_end(Supervisor& supervisor, const JobEnd& end) {
  if (end.attempt != supervisor.attempt()) return;
  const bool is_news = !supervisor.attempt_has_ended();
  supervisor.end_attempt({.exit = end.exit, .stopped_by_us = end.stopped_by_us, .is_last = end.is_last},
                         end.stop_grounds);
  if (is_news && !end.left_running.empty())
    supervisor.note({"left_running", "left running, since idle: pid " + pids_text(end.left_running)});
  if (is_news && !end.unkillable.empty())
    supervisor.note({"trouble", "still there after SIGKILL: pid " + pids_text(end.unkillable)});
}

void LaunchedJob::take_progress(const TrainingStatus& training) {
  const bool is_over = training.steps_are_over();
  if (!training.progress.position || (training.last_progress == training_.last_step && is_over == training_.finished))
    return;
  training_ = {training.last_progress, is_over, training.usual_interval.value_or(Seconds{0})};
  front_.tell(is_over ? MessageType::finished_stepping : MessageType::stepped,
              std::to_string(training_.interval.count()), steady_now() - training.last_progress);
}

void LaunchedJob::complete(Verdict& verdict) const { verdict.run = summary_of(recorder_.folder(), recorder_.record()); }

void LaunchedJob::stop(Haste haste, std::string_view grounds) {
  is_stop_ordered_ = true;
  front_.tell(MessageType::stop, static_cast<char>(haste) + std::string{grounds});
}

void LaunchedJob::stand_in_for_front(Supervisor& supervisor, Time until) {
  const Time now = steady_now();
  const bool relayed = streams_.relay([&](std::size_t stream, std::string_view bytes) {
    take_output(supervisor, {.stream = static_cast<std::uint8_t>(stream), .sent = std::chrono::steady_clock::now()},
                bytes);
  });
  if (relayed && now < until) return;
  // Only the front can start the job again.
  const auto end = [&] { supervisor.end_attempt({.stopped_by_us = is_stop_ordered_, .is_last = true}); };
  const bool lives = is_alive(job_);
  if (supervisor.attempt_has_ended() || (is_stand_in_ && !lives)) return end();
  if (is_stand_in_ || (lives && !is_stop_ordered_)) return;
  if (!tree_) tree_ = supervisor.observer().tree()->clone();
  if (is_stop_ordered_ && !stopper_) {
    send_signal(job_, SIGTERM);
    stopper_.emplace(TreeStopper::Patience{.before_term = Seconds{5}}, now);
  }
  if (!orphans_) orphans_.emplace(now);
  const bool is_over = stopper_ ? stopper_->step(*tree_, now) : !orphans_->still_train(tree_->refresh(now), training_);
  if (is_over && !(relayed && tree_->members().empty())) end();
}

void LaunchedJob::drain_what_is_left() {
  for (pollfd link{front_.fd(), POLLIN, 0}; !front_.is_closed(); ::poll(&link, 1, front_.is_closed() ? 0 : -1)) {
    while (const auto message = front_.receive()) {
      if (message->header.type == MessageType::output) recorder_.writer().write_output(message->payload);
    }
  }
  InheritedStreams::release_piped_outputs();
  streams_.relay_to_the_end(
      [&](std::size_t /*stream*/, std::string_view bytes) { recorder_.writer().write_output(bytes); });
}

}  // namespace trainsitter
