#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "judge/failure/failure_signatures.hpp"
#include "judge/failure/rank_clues.hpp"
#include "judge/failure/traceback_reader.hpp"
#include "model/run_snapshot.hpp"

namespace trainsitter {

// A line that bears on a job's death.
struct Evidence {
  Proof proof{};
  Cause cause{};
  bool is_exception = false;
  bool recognised = true;  // By a signature. Otherwise it is an ordinary exception.
  bool proves_death = false;
  bool maybe_caught = false;   // An exception whose traceback does not start at the program's top.
  bool before_finish = false;  // The job went on to say that it was done.
  std::optional<int> rank;
  std::optional<int> pid;
  std::string line;
  std::string place;
  std::string_view advice;
  std::int64_t progress = 0;  // How far the job had got.
  std::optional<Time> arrived;
};

// Collects the evidence in a job's output, and lets it lapse when the job goes on training.
class FailureEvidence {
 public:
  void read(std::string_view line, std::optional<int> rank);
  // When the coming lines arrived from a live job.
  void set_now(Time now) { now_ = now; }
  void note_reading() {
    progress_ += reading_worth;
    last_reading_ = now_;
  }
  // A bar is drawn once more as its job dies, so one move of it proves nothing.
  void note_bar_moved() { ++progress_; }

  // What came after the last progress, in order.
  std::vector<const Evidence*> latest() const { return younger_than(reading_worth); }
  // The same with the last few readings, which other ranks or a buffer may have delivered after a crash.
  std::vector<const Evidence*> recent() const { return younger_than(memory); }
  // Also what came just before any number of readings: two streams arrive in any order, and Python flushes its
  // output only after its traceback.
  std::vector<const Evidence*> overtaken() const;

  LoopEnd loop_end() const { return progress_ - loop_ended_at_ < reading_worth ? loop_end_ : LoopEnd::none; }
  const RankClues& ranks() const { return ranks_; }

 private:
  static constexpr std::int64_t reading_worth = 2;
  static constexpr std::int64_t memory = 4 * reading_worth;

  std::vector<const Evidence*> younger_than(std::int64_t age) const;
  bool has_lapsed(const Evidence& evidence) const;
  void keep(Evidence evidence, bool chained);

  TracebackReader tracebacks_;
  RankClues ranks_;
  std::vector<Evidence> evidence_;
  std::int64_t progress_ = 0;
  LoopEnd loop_end_ = LoopEnd::none;
  std::int64_t loop_ended_at_ = 0;
  std::optional<Time> now_;
  std::optional<Time> last_reading_;
};

}  // namespace trainsitter
