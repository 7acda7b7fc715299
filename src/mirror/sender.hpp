#pragma once

#include "mirror/writer.hpp"
#include "model/mirror_status.hpp"

namespace trainsitter {

// Keeps a live run's mirror up to date, on a thread of the lowest priority. A store that hangs holds up only that.
class MirrorSender {
 public:
  MirrorSender(const std::string& destination, const Path& run_folder, const MirrorWriterId& id);
  MirrorSender(const MirrorSender&) = delete;
  MirrorSender& operator=(const MirrorSender&) = delete;
  ~MirrorSender();

  // It takes the place of one that has not been taken up yet. With the last, the run's start is given.
  void offer(CheckpointIndex index, std::optional<Time> started = std::nullopt);
  // Sends the run folder a last time, and gives up the mirror.
  void leave();
  MirrorStatus status() const;
  // For any thread to ask, at any later time.
  std::function<bool(const std::string&)> is_being_sent() const;

 private:
  struct Shared;
  class Worker;

  std::shared_ptr<Shared> shared_;
};

}  // namespace trainsitter
