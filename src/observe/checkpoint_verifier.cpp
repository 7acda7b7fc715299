#include "observe/checkpoint_verifier.hpp"

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/text.hpp"
#include "host/priority.hpp"
#include "observe/look_pace.hpp"

namespace trainsitter {

struct CheckpointVerifier::Shared {
  explicit Shared(const CheckpointOptions& options) : index{options.new_index(Standing::foreign)} {}

  std::mutex mutex;
  std::condition_variable changed;
  CheckpointFollower::Situation situation;
  std::optional<CheckpointLook> look;
  CheckpointIndex index;
  std::atomic<int> last_looks_asked = 0;
  int last_looks_done = 0;
  std::atomic<bool> quitting = false;
  bool has_quit = false;
  int attempts = 0;
};

CheckpointVerifier::CheckpointVerifier(const CheckpointOptions& options, const CheckpointOwner& owner)
    : shared_{std::make_shared<Shared>(options)} {
  std::thread{work, shared_, options, owner}.detach();
}

CheckpointVerifier::~CheckpointVerifier() {
  std::unique_lock lock{shared_->mutex};
  shared_->quitting = true;
  shared_->changed.notify_all();
  shared_->changed.wait_for(lock, Seconds{1}, [&] { return shared_->has_quit; });
}

void CheckpointVerifier::work(const std::shared_ptr<Shared>& shared, const CheckpointOptions& options,
                              const CheckpointOwner& owner) {
  work_in_the_background();
  CheckpointFollower follower{options, owner};
  const Inspection inspection{.on_read = [&](std::size_t) { return !shared->quitting; }};
  std::unique_lock lock{shared->mutex};
  const auto publish_index = [&] {
    CheckpointIndex copy = follower.index();
    lock.lock();
    shared->index = std::move(copy);
  };
  for (Time stirred = steady_now(); !shared->quitting;) {
    const int asked = shared->last_looks_asked;
    const int attempts = shared->attempts;
    CheckpointFollower::Situation situation = shared->situation;
    lock.unlock();
    const Time began = steady_now();
    const bool has_place = follower.find_places(situation);
    const Result<> scanned = has_place ? follower.scan(situation) : fail_system("list", "", ENOENT);
    LookPace pace{.listing_took = steady_now() - began};
    CheckpointLook look{{.survey = {.time = steady_now(), .folder = follower.index().path()}}};
    if (scanned) {
      // A restart may have to go ahead before all has been read.
      publish_index();
      lock.unlock();
      look = follower.verify(situation, inspection,
                             [&] { return !shared->quitting && shared->last_looks_asked == asked; });
    } else if (scanned.error().number != ENOENT) {
      look.trouble = printable(scanned.error().message);
    }
    pace.hears_of_saves = follower.index().has_only_reported_saves(owner.started);
    publish_index();
    if (shared->look) look.notes.insert(look.notes.begin(), shared->look->notes.begin(), shared->look->notes.end());
    pace.quiet = std::min(follower.index().quiet_time().value_or(Seconds{0}), steady_now() - stirred);
    if (has_place) shared->look = std::move(look);
    shared->last_looks_done = asked;
    shared->changed.notify_all();
    const auto has_news = [&] {
      return shared->last_looks_asked != asked || shared->attempts != attempts ||
             shared->situation.saves != situation.saves;
    };
    shared->changed.wait_for(lock, pace.pause(), [&] { return shared->quitting || has_news(); });
    if (has_news()) stirred = steady_now();
  }
  shared->has_quit = true;
  shared->changed.notify_all();
}

void CheckpointVerifier::note_job(const WriterSample& sample, std::set<int> pids, std::optional<Time> last_step) {
  constexpr std::size_t most_samples = 1800;
  const std::scoped_lock lock{shared_->mutex};
  Witnesses& witnesses = shared_->situation.witnesses;
  if (witnesses.samples.size() == most_samples) witnesses.samples.pop_front();
  witnesses.samples.push_back(sample);
  witnesses.pids = std::move(pids);
  shared_->situation.last_step = last_step;
}

void CheckpointVerifier::note_saves(const ReportedSaves& saves) {
  const std::scoped_lock lock{shared_->mutex};
  if (shared_->situation.saves == saves) return;
  shared_->situation.saves = saves;
  shared_->changed.notify_all();
}

void CheckpointVerifier::begin_attempt() {
  const std::scoped_lock lock{shared_->mutex};
  shared_->situation.witnesses.has_ended = false;
  ++shared_->attempts;
  shared_->changed.notify_all();
}

void CheckpointVerifier::pin_spare(bool is_pinned) {
  const std::scoped_lock lock{shared_->mutex};
  shared_->situation.pins_spare = is_pinned;
}

std::optional<CheckpointLook> CheckpointVerifier::take_look() {
  const std::scoped_lock lock{shared_->mutex};
  return std::exchange(shared_->look, std::nullopt);
}

CheckpointIndex CheckpointVerifier::index() const {
  const std::scoped_lock lock{shared_->mutex};
  return shared_->index;
}

void CheckpointVerifier::finish(const std::function<void()>& while_waiting) {
  // The job's GPUs are idle meanwhile.
  const Time deadline = steady_now() + Seconds{30};
  std::unique_lock lock{shared_->mutex};
  shared_->situation.witnesses.has_ended = true;
  ++shared_->last_looks_asked;
  shared_->changed.notify_all();
  const auto is_done = [&] { return shared_->last_looks_done == shared_->last_looks_asked; };
  while (!shared_->changed.wait_for(lock, Seconds{1}, is_done) && steady_now() < deadline) while_waiting();
}

}  // namespace trainsitter
