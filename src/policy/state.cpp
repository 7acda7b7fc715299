#include "policy/state.hpp"

#include "model/json_fields.hpp"

namespace trainsitter {

void list_fields(Failure& failure, auto field) {
  field("cause", failure.cause);
  field("rank", failure.rank);
  field("restart_helps", failure.restart_helps);
  field("message", failure.message);
  field("evidence", failure.evidence);
  field("advice", failure.advice);
  field("node", failure.node);
  field("ranks", failure.ranks);
}

void list_fields(Onset& onset, auto field) {
  field("step", onset.step);
  field("time", onset.time);
  field("reached", onset.reached);
  field("fatal_step", onset.fatal_step);
  field("stage_began", onset.stage_began);
  field("fatal_time", onset.fatal_time);
}

void list_fields(StopOrder& order, auto field) {
  field("ground", order.ground);
  field("haste", order.haste);
  field("failure", order.failure);
  field("onset", order.onset);
}

void list_fields(Save& save, auto field) {
  field("written", save.written);
  field("step", save.step);
  field("loss", save.loss);
  field("loss_noise", save.loss_noise);
  field("loss_at_start", save.loss_at_start);
}

void list_fields(CheckpointMark& mark, auto field) {
  field("path", mark.path);
  field("written", mark.written);
  field("step", mark.step);
}

void list_fields(RestartPlan& plan, auto field) {
  field("decided", plan.decided);
  field("delay", plan.delay);
  field("before", plan.before);
  field("distrusts_checkpoint", plan.distrusts_checkpoint);
  field("has_tried_requeue", plan.has_tried_requeue);
  field("unreadable_since", plan.unreadable_since);
  field("waits_for_gpus_since", plan.waits_for_gpus_since);
  field("is_announced", plan.is_announced);
  field("checkpoint", plan.checkpoint);
  field("obstacles", plan.obstacles);
}

void list_fields(SaveOrder& order, auto field) {
  field("id", order.id);
  field("made", order.made);
  field("holds", order.holds);
  field("is_timed", order.is_timed);
}

void list_fields(AttemptState& attempt, auto field) {
  field("number", attempt.number);
  field("given", attempt.given);
  field("obstacles", attempt.obstacles);
  field("stage_reached", attempt.stage_reached);
  field("stage_began", attempt.stage_began);
  field("follows_rise", attempt.follows_rise);
  field("has_seen_checkpoint", attempt.has_seen_checkpoint);
  field("is_asked_to_stop", attempt.is_asked_to_stop);
  field("has_told_of_sparing", attempt.has_told_of_sparing);
  field("order", attempt.order);
  field("reasons_to_hold", attempt.reasons_to_hold);
  field("stop", attempt.stop);
  field("is_over", attempt.is_over);
  field("failure", attempt.failure);
  field("has_given_up", attempt.has_given_up);
  field("restart", attempt.restart);
}

void list_fields(TimeWarning& warning, auto field) {
  field("newest_checkpoint", warning.newest_checkpoint);
  field("steps_were_over", warning.steps_were_over);
}

void list_fields(Recurrence& recurrence, auto field) {
  field("step", recurrence.step);
  field("times", recurrence.times);
}

void list_fields(PolicyState& state, auto field) {
  field("allocation", state.allocation);
  field("warning", state.warning);
  field("is_held", state.is_held);
  field("has_told_of_loop", state.has_told_of_loop);
  field("has_told_of_saves", state.has_told_of_saves);
  field("has_told_of_no_room", state.has_told_of_no_room);
  field("restarts", state.restarts);
  field("furthest_step", state.furthest_step);
  field("furthest_checkpoint", state.furthest_checkpoint);
  field("fruitless_attempts", state.fruitless_attempts);
  field("longest_pause", state.longest_pause);
  field("hangs", state.hangs);
  field("failures", state.failures);
  field("last_non_finite", state.last_non_finite);
  field("rolled_back_until", state.rolled_back_until);
  field("retried", state.retried);
  field("saves", state.saves);
  field("attempt", state.attempt);
}

std::string encode(const PolicyState& state) { return to_text(fields_json(state)); }

PolicyState decode_policy_state(std::string_view text) { return fields_from<PolicyState>(parse_object(text)); }

int Recurrence::times_at(std::optional<std::int64_t> other) const {
  const bool is_same = step && other ? std::abs(*step - *other) <= margin_at(*step) : step == other;
  return is_same ? times : 0;
}

}  // namespace trainsitter
