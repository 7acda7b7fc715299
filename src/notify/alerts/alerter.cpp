#include "notify/alerts/alerter.hpp"

#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>

#include "base/secrets.hpp"
#include "host/machine.hpp"
#include "host/spawn.hpp"
#include "notify/alerts/alert_queue.hpp"

namespace trainsitter {

// Delivers one destination's queue, on a thread of its own.
class Alerter::Courier {
 public:
  Courier(Destination destination, AlertGroup heading, AlertRate rate)
      : destination_{std::move(destination)}, heading_{std::move(heading)}, queue_{rate} {}

  static std::shared_ptr<Courier> start(Destination destination, const AlertGroup& heading, AlertRate rate = {}) {
    auto courier = std::make_shared<Courier>(std::move(destination), heading, rate);
    // Detached, since a delivery may outlast the run.
    std::thread{[courier] { courier->work(); }}.detach();
    return courier;
  }

  void add(const Alert& alert) {
    const std::scoped_lock lock{mutex_};
    queue_.add(alert, steady_now());
    changed_.notify_all();
  }

  void close(Time deadline) {
    const std::scoped_lock lock{mutex_};
    queue_.close(steady_now(), deadline);
    changed_.notify_all();
  }

  bool wait_until_idle(Seconds patience) {
    std::unique_lock lock{mutex_};
    return changed_.wait_for(lock, patience, [&] { return queue_.is_idle(); });
  }

  void report_unsent() {
    const std::scoped_lock lock{mutex_};
    const UnsentAlerts unsent = queue_.take_unsent();
    if (unsent.count == 0) return;
    trouble_ = fmt::format("{} {} {}: {}", counted(static_cast<std::int64_t>(unsent.count), "alert"),
                           unsent.may_yet_arrive ? "may not have been sent to" : "could not be sent to",
                           destination_.name, unsent.reason);
  }

  std::optional<std::string> take_trouble() {
    const std::scoped_lock lock{mutex_};
    return std::exchange(trouble_, std::nullopt);
  }

 private:
  [[noreturn]] void work() {
    block_all_signals();
    std::unique_lock lock{mutex_};
    while (true) {
      const std::optional<Time> due = queue_.next_delivery();
      if (!due) {
        changed_.wait(lock);
      } else if (const Seconds wait = *due - steady_now(); wait > Seconds{0}) {
        changed_.wait_for(lock, wait);
      } else {
        deliver(lock);
      }
    }
  }

  void deliver(std::unique_lock<std::mutex>& lock) {
    AlertGroup group = heading_;
    group.alerts = queue_.begin_delivery(steady_now());
    lock.unlock();
    const auto trouble = destination_.deliver(group);
    lock.lock();
    const bool gave_up = queue_.end_delivery(trouble, steady_now());
    // An outage is told once.
    if (!trouble) {
      failing_ = false;
    } else if (gave_up && !std::exchange(failing_, true)) {
      trouble_ = fmt::format("{} failed: {}", destination_.name, trouble->reason);
    }
    changed_.notify_all();
  }

  Destination destination_;
  AlertGroup heading_;
  std::mutex mutex_;
  std::condition_variable changed_;
  AlertQueue queue_;
  bool failing_ = false;
  std::optional<std::string> trouble_;
};

Alerter::Alerter(const AlertOptions& options, std::string run) : heading_{.run = std::move(run), .host = host_name()} {
  for (Destination& destination : destinations_of(options))
    couriers_.push_back(Courier::start(std::move(destination), heading_));
  for (const Webhook& webhook : options.webhooks) secrets_.push_back(webhook.url);
  if (!options.heartbeat) return;
  secrets_.push_back(*options.heartbeat);
  heart_ = Courier::start(heartbeat_destination(*options.heartbeat), heading_,
                          {.gathering = Seconds{0}, .spacing = Seconds{0}});
}

void Alerter::send(Alert alert) {
  if (couriers_.empty()) return;
  for (std::string* text : {&alert.message, &alert.evidence}) *text = mask_secrets(without(*text, secrets_));
  for (const auto& courier : couriers_) courier->add(alert);
}

void Alerter::beat(Time now) {
  if (!heart_ || now < next_beat_) return;
  next_beat_ = now + Seconds{30};
  heart_->add({});
}

void Alerter::finish(const std::function<void()>& while_waiting) {
  const Time deadline = steady_now() + Seconds{10};
  for (const auto& courier : couriers_) courier->close(deadline);
  for (const auto& courier : couriers_) {
    while (!courier->wait_until_idle(std::min(Seconds{0.5}, deadline - steady_now())) && steady_now() < deadline)
      while_waiting();
  }
  if (heart_) heart_->wait_until_idle(std::min(Seconds{1}, deadline - steady_now()));
  for (const auto& courier : couriers_) courier->report_unsent();
}

std::vector<std::string> Alerter::take_troubles() {
  std::vector<std::string> troubles;
  const auto take = [&](const std::shared_ptr<Courier>& courier) {
    if (auto trouble = courier ? courier->take_trouble() : std::nullopt) troubles.push_back(std::move(*trouble));
  };
  std::ranges::for_each(couriers_, take);
  take(heart_);
  return troubles;
}

}  // namespace trainsitter
