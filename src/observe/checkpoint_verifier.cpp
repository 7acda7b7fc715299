#include "observe/checkpoint_verifier.hpp"

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/text.hpp"
#include "checkpoint/recency.hpp"
#include "host/machine.hpp"
#include "host/priority.hpp"

namespace trainsitter {

CheckpointLook look_at_checkpoints(Shelf& shelf, const Inspection& inspection, Time since) {
  if (const auto scanned = shelf.scan(); !scanned) {
    return {{.survey = {.time = steady_now(), .folder = shelf.path()}},
            scanned.error().number == ENOENT ? std::nullopt : std::optional{printable(scanned.error().message)}};
  }
  newest_good(shelf, inspection, [](const CheckpointReport&) { return true; });
  for (const Shelf::Place place : shelf.places()) {
    if (shelf.at(place).checkpoint.changed > since && shelf.has_settled(place)) shelf.verify(place, inspection);
  }
  return {{.survey = survey_of(shelf), .disk = disk_space(shelf.path())}};
}

struct CheckpointVerifier::Shared {
  explicit Shared(const CheckpointOptions& options) : verified{*options.folder, {.min_bytes = options.min_bytes}} {}

  std::mutex mutex;
  std::condition_variable changed;
  std::optional<CheckpointLook> look;
  Shelf verified;
  int last_looks_asked = 0;
  int last_looks_done = 0;
  std::atomic<bool> quitting = false;
  bool has_quit = false;
};

CheckpointVerifier::CheckpointVerifier(const CheckpointOptions& options, Time since)
    : shared_{std::make_shared<Shared>(options)} {
  std::thread{work, shared_, since}.detach();
}

CheckpointVerifier::~CheckpointVerifier() {
  std::unique_lock lock{shared_->mutex};
  shared_->quitting = true;
  shared_->changed.notify_all();
  shared_->changed.wait_for(lock, Seconds{1}, [&] { return shared_->has_quit; });
}

void CheckpointVerifier::work(const std::shared_ptr<Shared>& shared, Time since) {
  work_in_the_background();
  Seconds reading{0};
  Time last_read;
  const Inspection inspection{.on_read = [&](std::size_t) {
    reading += steady_now() - std::exchange(last_read, steady_now());
    return !shared->quitting;
  }};
  std::unique_lock lock{shared->mutex};
  Shelf shelf = shared->verified;
  while (!shared->quitting) {
    const int asked = shared->last_looks_asked;
    shelf.note_writer_has_ended(asked != shared->last_looks_done);
    lock.unlock();
    const Time began = last_read = steady_now();
    reading = {};
    CheckpointLook look = look_at_checkpoints(shelf, inspection, since);
    Shelf copy = shelf;
    // A folder that is slow to list is listed less often.
    const Seconds pause = std::clamp(100 * (steady_now() - began - reading), Seconds{1}, Seconds{30});
    lock.lock();
    shared->look = std::move(look);
    shared->verified = std::move(copy);
    shared->last_looks_done = asked;
    shared->changed.notify_all();
    shared->changed.wait_for(lock, pause, [&] { return shared->quitting || shared->last_looks_asked != asked; });
  }
  shared->has_quit = true;
  shared->changed.notify_all();
}

std::optional<CheckpointLook> CheckpointVerifier::take_look() {
  const std::scoped_lock lock{shared_->mutex};
  return std::exchange(shared_->look, std::nullopt);
}

Shelf CheckpointVerifier::verified() const {
  const std::scoped_lock lock{shared_->mutex};
  return shared_->verified;
}

void CheckpointVerifier::finish(const std::function<void()>& while_waiting) {
  // The job's GPUs are idle meanwhile.
  const Time deadline = steady_now() + Seconds{30};
  std::unique_lock lock{shared_->mutex};
  ++shared_->last_looks_asked;
  shared_->changed.notify_all();
  const auto is_done = [&] { return shared_->last_looks_done == shared_->last_looks_asked; };
  while (!shared_->changed.wait_for(lock, Seconds{1}, is_done) && steady_now() < deadline) while_waiting();
}

}  // namespace trainsitter
