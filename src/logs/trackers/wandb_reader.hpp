#pragma once

#include <array>

#include "logs/line_splitter.hpp"
#include "logs/text_reader.hpp"
#include "logs/trackers/tracker_rows.hpp"
#include "logs/trackers/tracker_run.hpp"
#include "logs/trackers/wandb_records.hpp"

namespace trainsitter {

// Reads one .wandb file: the history for readings, the console output for the cause of a failure, and the exit status.
class WandbReader {
 public:
  WandbReader(Interpreter& interpreter, WandbRun& run);

  void feed(std::string_view bytes);
  void settle();
  void finish();

 private:
  void take(std::string_view record);
  void take_run(std::string_view run);
  void take_config(std::string_view config);
  void take_history(std::string_view history);
  void take_output(std::string_view output);
  void take_printed(std::size_t stream, std::string_view text);
  void take_line(std::string_view line);
  void take_exit(std::string_view exit);
  void finish_console();
  std::optional<Time> note_activity(std::string_view timestamp);

  Interpreter& interpreter_;
  WandbRun& run_;
  WandbRecords records_;
  TrackerRows rows_;
  std::optional<std::int64_t> step_offset_;
  std::optional<std::int64_t> last_step_;
  bool has_gaps_ = false;

  // One for stderr and one for stdout. The readers are used when the readings come from the console.
  std::array<LineSplitter, 2> splitters_;
  std::array<TextReader, 2> readers_;
};

}  // namespace trainsitter
