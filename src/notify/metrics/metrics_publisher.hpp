#pragma once

#include <optional>

#include "host/process.hpp"
#include "notify/metrics/metrics_server.hpp"

namespace trainsitter {

// Keeps the metrics server running, and its page fresh. It never waits for it.
class MetricsPublisher {
 public:
  // With no address it is never due.
  explicit MetricsPublisher(std::optional<ListenAddress> address) : address_{std::move(address)} {}
  MetricsPublisher(const MetricsPublisher&) = delete;
  MetricsPublisher& operator=(const MetricsPublisher&) = delete;
  ~MetricsPublisher() { stop(); }

  bool is_due(Time now) const { return address_ && now >= next_; }
  // Returns news for the user: where it listens, or why it cannot.
  std::optional<std::string> publish(std::string_view page, Time now);
  void stop();

 private:
  void start_server();
  std::optional<std::string> hear_server();

  std::optional<ListenAddress> address_;
  Fd page_;
  Fd link_;
  std::optional<ProcessId> server_;
  std::string last_news_;
  Time next_;
  Time next_start_;
};

}  // namespace trainsitter
