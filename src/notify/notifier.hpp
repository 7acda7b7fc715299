#pragma once

#include "model/job_control.hpp"
#include "notify/alerts/alerter.hpp"
#include "notify/finding_news.hpp"
#include "notify/metrics/metrics_publisher.hpp"

namespace trainsitter {

struct NotifierOptions {
  std::string run_name;
  AlertOptions alerts;
  std::optional<ListenAddress> listen;
  std::function<void(const Finding&)> show_finding;
  std::function<void(std::string_view)> show_remark;
  std::function<std::string(const Verdict&)> metrics_page;
};

// Tells a run's owner what happens to it: on the console, in alerts, by a heartbeat, and as metrics.
class Notifier {
 public:
  explicit Notifier(const NotifierOptions& options)
      : options_{options}, alerter_{options.alerts, options.run_name}, publisher_{options.listen} {}

  // For findings that an earlier watcher has told of, under ids up to `last_id`.
  void continue_after(std::span<const Finding> told, std::int64_t last_id);
  // Returns those that are news.
  std::vector<Finding> tell(std::span<const Finding> findings);
  void tell(const Note& note);
  void tell_of_step(Time now) { alerter_.beat(now); }
  // The last alert. It waits a bounded time for all to be delivered.
  void tell_of_end(const Verdict& verdict, const std::function<void()>& while_waiting);

  bool wants_metrics(Time now) const { return publisher_.is_due(now); }
  void publish(const Verdict& verdict, Time now);
  void stop_publishing() { publisher_.stop(); }

  // What has happened to the telling itself.
  std::vector<Note> take_notes();

 private:
  NotifierOptions options_;
  FindingNews news_;
  Alerter alerter_;
  MetricsPublisher publisher_;
  std::vector<Note> notes_;
};

}  // namespace trainsitter
