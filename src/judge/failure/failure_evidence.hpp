#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "judge/failure/job_context.hpp"
#include "judge/failure/rank_clues.hpp"
#include "judge/failure/traceback_reader.hpp"
#include "model/run_snapshot.hpp"

namespace trainsitter {

// A line that bears on a job's death.
struct Evidence {
  Proof proof{};
  Cause cause{};
  const Signature* signature = nullptr;
  bool is_exception = false;
  bool proves_death = false;
  bool maybe_caught = false;    // An exception whose traceback does not start at the program's top.
  bool is_survived = false;     // Such an exception, of a kind that the job is known to go on after.
  bool ended_training = false;  // The job says so of this exception.
  bool before_finish = false;   // The job went on to say that it was done.
  bool before_launch = false;   // The job went on to say that it was starting.
  std::optional<int> rank;
  std::optional<int> pid;
  std::string line;
  std::string place;
  Contexts contexts;          // What its process was doing.
  std::int64_t order = 0;     // Later evidence has a higher one.
  std::int64_t progress = 0;  // How far the job had got.
  std::optional<Time> arrived;
};

// Collects the evidence in a job's output, and lets it lapse when the job goes on training.
class FailureEvidence {
 public:
  // The evidence points into `matcher`. Returns what the signatures made of the line.
  LineMatch read(std::string_view line, std::optional<int> rank, SignatureMatcher& matcher);
  // When the coming lines arrived from a live job.
  void set_now(Time now) { now_ = now; }
  void note_reading() {
    note_bar_moved();
    progress_ += reading_worth - 1;
    last_reading_ = now_;
  }
  // A bar is drawn once more as its job dies, so one move of it proves nothing.
  void note_bar_moved() {
    if (progress_++ == 0) set_report_aside();
    context_.note_step();
    note_result();
  }
  // Its step has gone back, so it was launched again. Call it before the reading.
  void note_rewind() { take_sign_of_life(Proof::launch); }
  void note_other_bar() { context_.note_other_bar(); }
  // The job has produced something. If it has started again since an error, it has got past that.
  void note_result() {
    if (awaits_result_) forget_earlier_launch();
  }

  // What came after the last progress, in order.
  std::vector<const Evidence*> latest() const { return younger_than(reading_worth); }
  // The same with the last few readings, which other ranks or a buffer may have delivered after a crash.
  std::vector<const Evidence*> recent() const { return younger_than(memory); }
  // Also what came just before any number of readings: two streams arrive in any order, and Python flushes its
  // output only after its traceback.
  std::vector<const Evidence*> overtaken() const;

  LoopEnd loop_end() const { return progress_ - loop_ended_at_ < reading_worth ? loop_end_ : LoopEnd::none; }
  bool has_gone_on_after_end() const { return has_gone_on_after_end_; }
  const RankClues& ranks() const { return ranks_; }
  const JobContext& context() const { return context_; }

 private:
  static constexpr std::int64_t reading_worth = 2;
  static constexpr std::int64_t memory = 4 * reading_worth;

  void take_sign_of_life(Proof proof);
  Evidence evidence_from(std::string_view line, const TracebackReader::Line& traced, const Signature* signature) const;
  void set_report_aside();
  void forget_earlier_launch();
  void remember_survived();
  std::vector<const Evidence*> younger_than(std::int64_t age) const;
  bool has_lapsed(const Evidence& evidence) const;
  void keep(Evidence evidence, bool chained);

  TracebackReader tracebacks_;
  RankClues ranks_;
  JobContext context_;
  std::vector<Evidence> evidence_;
  std::vector<Evidence> report_;    // A scheduler's, from above the output. It tells of the end, so it never lapses.
  std::set<std::string> survived_;  // The kinds of exception after which the job has trained on.
  bool has_gone_on_after_end_ = false;
  bool awaits_result_ = false;
  std::int64_t lines_ = 0;
  std::int64_t progress_ = 0;
  LoopEnd loop_end_ = LoopEnd::none;
  std::int64_t loop_ended_at_ = 0;
  std::optional<Time> now_;
  std::optional<Time> last_reading_;
};

}  // namespace trainsitter
