#include "notify/alerts/alert_queue.hpp"

#include <array>

namespace trainsitter {
namespace {

constexpr std::array retry_pauses{Seconds{1}, Seconds{4}, Seconds{16}, Seconds{64}, Seconds{256}};
constexpr std::array closing_retry_pauses{Seconds{0.5}, Seconds{1}, Seconds{2}};
constexpr Seconds longest_retry_after{3600};
constexpr std::size_t most_waiting_alerts = 100;

}  // namespace

void AlertQueue::add(Alert alert, Time now) {
  if (waiting_.empty())
    due_ = deadline_ ? now : std::max(now + rate_.gathering, rate_used_until_ - (rate_.burst - 1) * rate_.spacing);
  waiting_.push_back({std::move(alert)});
  drop_excess();
}

void AlertQueue::close(Time now, Time deadline) {
  due_ = now;
  deadline_ = deadline;
  closing_tries_ = 0;
}

std::optional<Time> AlertQueue::next_delivery() const {
  if (waiting_.empty() || is_delivering_) return std::nullopt;
  // Nobody will be here when a long Retry-After ends, so one early request is the last alert's only chance.
  return server_allows_a_try_in_time() ? std::max(due_, refused_until_) : due_;
}

std::vector<Alert> AlertQueue::begin_delivery(Time now) {
  const bool is_retry = std::ranges::any_of(waiting_, [](const Entry& entry) { return entry.tries > 0; });
  if (!is_retry) rate_used_until_ = std::max(rate_used_until_, now) + rate_.spacing;
  if (deadline_) ++closing_tries_;
  is_delivering_ = true;
  in_delivery_ = std::exchange(waiting_, {});
  std::vector<Alert> alerts;
  for (Entry& entry : in_delivery_) {
    ++entry.tries;
    alerts.push_back(entry.alert);
  }
  return alerts;
}

bool AlertQueue::end_delivery(const std::optional<DeliveryTrouble>& trouble, Time now) {
  is_delivering_ = false;
  if (!trouble || in_delivery_.empty()) {
    in_delivery_.clear();
    return false;
  }
  unsent_.reason = trouble->reason;
  refused_until_ = now + std::min(trouble->retry_after.value_or(Seconds{0}), longest_retry_after);
  const std::size_t tried = in_delivery_.size();
  // Alerts that joined a group late have tries left when the first have none.
  if (!deadline_) std::erase_if(in_delivery_, [](const Entry& entry) { return entry.tries > retry_pauses.size(); });
  if (const auto pause = trouble->retry_after ? next_pause() : std::nullopt) {
    due_ = now + *pause;
  } else {
    in_delivery_.clear();
  }
  const std::size_t given_up = tried - in_delivery_.size();
  unsent_.count += given_up;
  waiting_.insert(waiting_.begin(), in_delivery_.begin(), in_delivery_.end());
  in_delivery_.clear();
  drop_excess();
  return given_up > 0;
}

UnsentAlerts AlertQueue::take_unsent() {
  UnsentAlerts unsent = std::exchange(unsent_, {});
  unsent.count += waiting_.size() + in_delivery_.size();
  unsent.may_yet_arrive = !in_delivery_.empty();
  if (unsent.may_yet_arrive) unsent.reason = "it had not answered when the run ended";
  if (unsent.reason.empty()) unsent.reason = "there were too many to send";
  waiting_.clear();
  in_delivery_.clear();
  return unsent;
}

bool AlertQueue::server_allows_a_try_in_time() const {
  constexpr Seconds time_for_a_request{1};
  return !deadline_ || refused_until_ + time_for_a_request <= *deadline_;
}

// Nothing if the alerts in delivery are not to be tried again.
std::optional<Seconds> AlertQueue::next_pause() const {
  if (in_delivery_.empty()) return std::nullopt;
  if (!deadline_) return retry_pauses[in_delivery_.front().tries - 1];
  if (closing_tries_ == 0) return Seconds{0};
  if (closing_tries_ > closing_retry_pauses.size() || !server_allows_a_try_in_time()) return std::nullopt;
  return closing_retry_pauses[closing_tries_ - 1];
}

// The oldest of the least severe make room. The newest stays, since it may be the run's end.
void AlertQueue::drop_excess() {
  for (; waiting_.size() > most_waiting_alerts; ++unsent_.count) {
    waiting_.erase(std::ranges::min_element(waiting_.begin(), waiting_.end() - 1, {},
                                            [](const Entry& entry) { return entry.alert.severity; }));
  }
}

}  // namespace trainsitter
