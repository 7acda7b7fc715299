#pragma once

#include "notify/alerts/destination.hpp"

namespace trainsitter {

// How often a destination may be sent a message.
struct AlertRate {
  Seconds gathering{1};  // Alerts this close together make one message.
  Seconds spacing{60};
  int burst = 5;
};

struct UnsentAlerts {
  std::size_t count = 0;
  std::string reason;
  bool may_yet_arrive = false;  // Some are in a delivery that has not ended.
};

// Holds the alerts for one destination, and decides when to try to deliver them. Time is passed in.
class AlertQueue {
 public:
  explicit AlertQueue(AlertRate rate = {}) : rate_{rate} {}

  void add(Alert alert, Time now);
  // The run has ended. What waits is due at once, and is tried a few times until the deadline.
  void close(Time now, Time deadline);

  // Nothing if no alert waits, or while a delivery is under way.
  std::optional<Time> next_delivery() const;
  std::vector<Alert> begin_delivery(Time now);
  // Returns whether it has given up on an alert.
  bool end_delivery(const std::optional<DeliveryTrouble>& trouble, Time now);

  bool is_idle() const { return waiting_.empty() && !is_delivering_; }
  // Gives up on what is left, and counts it with all that was given up before.
  UnsentAlerts take_unsent();

 private:
  struct Entry {
    Alert alert;
    std::size_t tries = 0;
  };

  bool server_allows_a_try_in_time() const;
  std::optional<Seconds> next_pause() const;
  void drop_excess();

  AlertRate rate_;
  std::vector<Entry> waiting_;
  std::vector<Entry> in_delivery_;
  bool is_delivering_ = false;
  Time due_;
  Time rate_used_until_;
  Time refused_until_;  // By the server's Retry-After.
  std::optional<Time> deadline_;
  std::size_t closing_tries_ = 0;
  UnsentAlerts unsent_;
};

}  // namespace trainsitter
