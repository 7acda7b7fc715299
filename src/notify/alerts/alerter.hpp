#pragma once

#include <memory>

#include "notify/alerts/destination.hpp"

namespace trainsitter {

// Sends alerts in the background, with a thread for each destination so that a dead one delays no other.
class Alerter {
 public:
  Alerter(const AlertOptions& options, std::string run);

  void send(Alert alert);
  // Call when a step has been taken.
  void beat(Time now);
  // Sends what is waiting at once, and waits at most 10 s for it to arrive. Then the troubles count what never did.
  void finish(const std::function<void()>& while_waiting);
  std::vector<std::string> take_troubles();

 private:
  class Courier;

  AlertGroup heading_;
  std::vector<std::string> secrets_;
  std::vector<std::shared_ptr<Courier>> couriers_;
  std::shared_ptr<Courier> heart_;
  Time next_beat_;
};

}  // namespace trainsitter
