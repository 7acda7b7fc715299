#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/files.hpp"
#include "logs/file_decoder.hpp"

namespace trainsitter {

// Told of each piece read. Returning false ends this round of reading.
using ReadObserver = std::function<bool(std::size_t bytes)>;

// Reads a file from its start and then as it grows, by polling, which works on every file system. It carries on when
// the file appears late, is truncated, rewritten, or replaced by another.
class FileFollower {
 public:
  FileFollower(Path path, Interpreter& interpreter, WandbRun& run)
      : path_{std::move(path)}, interpreter_{interpreter}, run_{run} {}

  // Skips what the file holds, if that was written before `time` and so by an earlier job.
  void ignore_content_before(Time time);
  // Another file takes this one's place, and tells the same story further.
  void move_to(Path path) { path_ = std::move(path); }
  // A pipe is then read as far as it has been written, instead of to its end.
  void never_wait() { waits_ = false; }

  // Returns whether there was anything new. A file that is not there is an error that may pass.
  Result<bool> poll(const ReadObserver& observer);
  void settle();
  void finish();

  const Path& path() const { return path_; }
  LogFormat format() const { return decoder_ ? decoder_->format() : LogFormat::undecided; }
  bool has_ended() const { return stream_has_ended_; }
  std::string_view binary_kind() const { return decoder_ ? decoder_->binary_kind() : ""; }
  std::optional<Time> modified() const { return modified_; }

 private:
  Result<> open();
  Result<bool> read_on(const ReadObserver& observer);
  bool was_rewritten(const struct stat& status);
  void start_over();
  void remember(std::string_view bytes);

  Path path_;
  Interpreter& interpreter_;
  WandbRun& run_;
  Fd fd_;
  std::pair<dev_t, ino_t> identity_;
  bool is_stream_ = false;
  bool stream_has_ended_ = false;
  bool waits_ = true;
  bool is_ignored_ = false;  // Until another file takes its place.
  std::uint64_t offset_ = 0;
  std::string last_bytes_;  // Before `offset_`. If the file no longer has them there, it was rewritten.
  std::optional<Time> modified_;
  std::unique_ptr<FileDecoder> decoder_;
};

}  // namespace trainsitter
