#pragma once

#include <set>
#include <span>
#include <string>

#include "logs/event_format.hpp"
#include "store/append_file.hpp"

namespace trainsitter {

// Writes an event file. Nothing here fails: what cannot be written is lost, and the first loss is kept to be told.
class SeriesWriter {
 public:
  // With an empty path it writes nothing.
  SeriesWriter(Path folder, std::string_view host, Time now);

  // It is added to each time from here on.
  void set_clock_offset(Seconds offset) { clock_offset_ = offset; }
  void write_scalars(Time time, std::int64_t step, std::span<const EventScalar> scalars);
  void write_named(Time time, std::int64_t step, std::span<const std::pair<std::string, double>> named);
  // The job has been started again, so the next point of each series replaces those from its step on.
  void note_restart() { written_since_restart_.emplace(); }
  void write_hyperparameters(Time time, const Hyperparameters& all);
  void flush();

  std::optional<Error> take_trouble() { return std::exchange(trouble_, std::nullopt); }

 protected:
  const Path& folder() const { return folder_; }
  void append(AppendFile& file, std::string_view bytes);
  void note(const Result<>& result);

 private:
  Path folder_;
  Time opened_;
  Seconds clock_offset_{0};
  AppendFile events_;
  std::string unwritten_events_;
  std::optional<Error> trouble_;
  bool had_trouble_ = false;
  std::optional<std::set<std::string, std::less<>>> written_since_restart_;
};

}  // namespace trainsitter
