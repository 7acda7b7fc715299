#include "mirror/sender.hpp"

#include <condition_variable>
#include <mutex>
#include <thread>

#include "host/priority.hpp"

namespace trainsitter {

struct MirrorSender::Shared {
  std::mutex mutex;
  std::condition_variable wakeup;
  MirrorStatus status;
  std::optional<CheckpointIndex> offered;
  std::optional<Time> started;
  bool leaves = false;
  bool stops = false;

  auto locked(auto change) {
    const std::lock_guard lock{mutex};
    wakeup.notify_all();
    return change();
  }
};

// The thread's side.
class MirrorSender::Worker {
 public:
  Worker(std::shared_ptr<Shared> shared, MirrorWriter writer, Path destination)
      : shared_{std::move(shared)}, writer_{std::move(writer)}, destination_{std::move(destination)} {}

  void run() {
    work_in_the_background();
    for (Seconds pause{0}; await_work(pause);) {
      const Result<> done = work();
      if (done) furthest_ = 0;
      shared_->locked([&] {
        MirrorStatus& status = shared_->status;
        status.sending.clear();
        status.newest = writer_.newest();
        status.trouble = done ? "" : done.error().message;
        status.failing_since = done ? std::nullopt : std::optional{status.failing_since.value_or(steady_now())};
        status.is_lost = writer_.is_lost();
        status.is_idle = done && wanted_.empty() && !shared_->offered && shared_->leaves == leaves_;
        // A short outage is noticed soon after its end.
        pause = done ? Seconds{0} : std::clamp((steady_now() - *status.failing_since) / 4, Seconds{1}, Seconds{20});
      });
      if (writer_.is_lost() || (done && leaves_)) return;
    }
  }

 private:
  bool await_work(Seconds pause) {
    std::unique_lock lock{shared_->mutex};
    shared_->wakeup.wait_for(lock, pause, [&] { return shared_->stops; });
    shared_->wakeup.wait_for(lock, Seconds{wanted_.empty() && pause == Seconds{0} ? 2 : 0},
                             [&] { return shared_->stops || shared_->offered || shared_->leaves; });
    leaves_ = shared_->leaves;
    std::optional<CheckpointIndex> index = std::exchange(shared_->offered, std::nullopt);
    if (shared_->stops) return false;
    const std::optional<Time> started = shared_->started;
    lock.unlock();
    if (index) wanted_ = saves_to_mirror(*index, started);
    // A search for the job's saves may have come upon our copies.
    std::erase_if(wanted_, [&](const WantedSave& save) { return is_within(save.manifest.path, destination_); });
    return true;
  }

  Result<> work() {
    if (auto stays = writer_.stay_owner(); !stays) return stays;
    std::erase_if(wanted_, [&](const WantedSave& save) { return writer_.holds(save.manifest); });
    if (leaves_) wanted_.clear();
    // The run cannot be taken up without its folder, and the last checkpoint matters more than the last log lines.
    if (leaves_ || !has_sent_folder_) {
      if (auto sent = send_run_folder(); !sent || !leaves_) return sent;
      return writer_.leave();
    }
    // Taking turns, since a job may save more often than one can be sent.
    const bool passes = std::exchange(has_just_sent_newest_, false);
    const std::size_t turn = passes && wanted_.size() > 1 && wanted_[0].manifest.resumes ? 1 : 0;
    if (!wanted_.empty()) {
      if (auto sent = send(wanted_[turn]); !sent) return sent;
      wanted_.erase(wanted_.begin() + static_cast<std::ptrdiff_t>(turn));
    }
    const bool is_urgent = shared_->locked([&] { return shared_->leaves; });
    const Seconds between =
        is_folder_stale_ ? 10 * folder_took_ : std::clamp(20 * folder_took_, Seconds{120}, Seconds{240});
    return !is_urgent && steady_now() - folder_sent_ > between ? send_run_folder() : Result<>{};
  }

  Result<> send(const WantedSave& save) {
    shared_->locked([&] {
      MirrorStatus& status = shared_->status;
      status.sending = save.checkpoint.path;
      status.sent_bytes = 0;
      status.total_bytes = save.manifest.bytes();
      if (save.manifest.resumes && !status.behind_since) status.behind_since = steady_now();
    });
    const auto sent = writer_.send(save, [this](std::uint64_t bytes) { return goes_on(bytes); });
    if (!sent) return std::unexpected(sent.error());
    has_just_sent_newest_ = *sent && save.manifest.resumes;
    is_folder_stale_ |= *sent;
    if (has_just_sent_newest_) shared_->locked([&] { shared_->status.behind_since.reset(); });
    // It is tried again before the next copy.
    std::ignore = writer_.prune();
    return {};
  }

  Result<> send_run_folder() {
    const Time began = steady_now();
    auto sent = writer_.send_run_folder([this](std::uint64_t bytes) { return goes_on(bytes); });
    if (!sent) return sent;
    folder_sent_ = steady_now();
    folder_took_ = folder_sent_ - began;
    has_sent_folder_ = true;
    is_folder_stale_ = false;
    return {};
  }

  bool goes_on(std::uint64_t bytes) {
    const bool stays = writer_.stay_owner() || !writer_.is_lost();
    return shared_->locked([&] {
      shared_->status.sent_bytes = bytes;
      // Sending the same bytes again and again is no progress.
      if (bytes > furthest_) shared_->status.last_moved = steady_now();
      furthest_ = std::max(furthest_, bytes);
      return stays && !shared_->stops && shared_->leaves == leaves_;
    });
  }

  std::shared_ptr<Shared> shared_;
  MirrorWriter writer_;
  Path destination_;
  std::vector<WantedSave> wanted_;
  std::uint64_t furthest_ = 0;  // Since the last success.
  bool leaves_ = false;
  bool has_just_sent_newest_ = false;
  bool has_sent_folder_ = false;
  bool is_folder_stale_ = false;
  Time folder_sent_;
  Seconds folder_took_{0};
};

MirrorSender::MirrorSender(const std::string& destination, const Path& run_folder, const MirrorWriterId& id)
    : shared_{std::make_shared<Shared>()} {
  shared_->status.place = shown_destination(destination);
  Worker worker{shared_, {open_store(destination), real_path(run_folder), id}, real_path(destination)};
  std::thread{[worker = std::move(worker)]() mutable { worker.run(); }}.detach();
}

MirrorSender::~MirrorSender() {
  shared_->locked([&] { shared_->stops = true; });
}

void MirrorSender::offer(CheckpointIndex index, std::optional<Time> started) {
  shared_->locked([&] {
    if (started) shared_->started = started;
    shared_->offered = std::move(index);
    shared_->status.is_idle = false;
  });
}

void MirrorSender::leave() {
  shared_->locked([&] {
    shared_->leaves = true;
    shared_->status.is_idle = false;
  });
}

MirrorStatus MirrorSender::status() const {
  const std::lock_guard lock{shared_->mutex};
  return shared_->status;
}

std::function<bool(const std::string&)> MirrorSender::is_being_sent() const {
  return [shared = shared_](const std::string& path) {
    return shared->locked([&] { return shared->status.sending == path; });
  };
}

}  // namespace trainsitter
