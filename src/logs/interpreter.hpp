#pragma once

#include <span>
#include <string>
#include <vector>

#include "logs/layout.hpp"
#include "logs/log_clock.hpp"
#include "logs/read_options.hpp"
#include "logs/redraw_matcher.hpp"
#include "logs/side_values.hpp"
#include "logs/step_resolver.hpp"
#include "logs/track_election.hpp"

namespace trainsitter {

// Turns the records of one source, in any format, into readings of the training's progress.
class Interpreter {
 public:
  Interpreter(ReadOptions options, ReadingSink& sink);

  // `layout` must stay with this interpreter, which keeps notes in it.
  void take(Layout& layout, std::span<const double> values, std::optional<int> rank = std::nullopt);
  void take_text(std::string_view line, std::optional<int> rank);
  void note_line(std::string_view line) {
    if (line_listener_) line_listener_(line, arrival_ ? arrival_ : line_clock_.read_start_of(line));
  }
  bool is_under_validation_heading() const { return under_validation_heading_; }
  void note_bar_wiped() { resolver_.note_bar_wiped(); }

  // For a live job: the time at which the coming records arrived, which replaces the stamps in its text.
  void set_arrival(std::optional<Time> time) { arrival_ = time; }
  // The job's stdout and stderr come apart, and not quite in the order in which they were written.
  void expect_two_streams() { two_streams_ = true; }
  // Gives out the readings whose redraw on the other stream is overdue. Ask again while it returns true.
  bool still_awaits_redraws(Time now);
  // The job has paused, so give out what should not wait for its next line.
  void settle();
  void finish();
  void expect_repeats();
  void set_series_listener(SeriesListener listener) { election_.set_series_listener(std::move(listener)); }

  void set_line_listener(LineListener listener) { line_listener_ = std::move(listener); }

  // Kept once, however often it is made.
  void remark(const std::string& text);

  const ReadOptions& options() const { return options_; }
  const SeriesTable& series() const { return series_; }
  const std::vector<std::string>& remarks() const { return remarks_; }
  LogEnd log_end() const { return clock_.end(); }

 private:
  void note_totals(const Layout& layout, std::span<const double> values);
  void read_counters(const Layout& layout, std::span<const double> values);
  void read_times(const Layout& layout, std::span<const double> values);
  void read_values(Layout& layout, std::span<const double> values, const Candidate* candidate);
  void note_bar();
  void note_validation(double loss);
  bool shows_bare_steps(const Layout& layout) const;
  void take_reading(Layout& layout, std::span<const double> values);
  bool shows_skipped_step(const Layout& layout, std::span<const double> values) const;
  void take_skipped_step(Layout& layout, std::span<const double> values);
  void take_null_loss(const Layout& layout, std::span<const double> values);
  void take_closing_line(const Layout& layout, std::span<const double> values);
  void take_other(Layout& layout, std::span<const double> values);
  void take_evaluated_batch(const Layout& layout, std::span<const double> values);
  void record_side_values(const Layout& layout, std::span<const double> values, std::int64_t index,
                          const std::string& group = "");
  std::optional<SeriesId> series_for(std::string_view name);
  void place(Candidate& candidate, const Sample& sample);
  void report_other_losses(const Layout& layout, std::span<const double> values, const Candidate& candidate);
  void release_waiting();
  void match_redraws(bool gives_up);

  ReadOptions options_;
  ReadingSink& sink_;
  SeriesTable series_;
  TrackElection election_;
  StepResolver resolver_;
  LogClock clock_;
  LineListener line_listener_;
  LogClock line_clock_;
  DeclaredTotals totals_;
  double declared_steps_fit_ = 0;
  std::optional<Time> arrival_;
  std::vector<std::string> remarks_;

  Sample sample_;
  Counters heading_;  // The epoch that a line like "Epoch 3/10" announced.
  bool under_validation_heading_ = false;
  bool follows_evaluated_batch_ = false;
  std::int64_t readings_at_total_ = -1;
  std::optional<SeriesId> epoch_series_;
  std::optional<std::int64_t> last_side_count_;
  std::optional<double> last_validation_loss_;
  std::optional<StepResolver::ResolvedStep> longest_full_bar_;
  std::optional<Counters> whole_run_bar_;
  SideValues side_values_;

  // A reading that waits for the bar to be redrawn.
  Candidate* waiting_ = nullptr;
  Sample waiting_sample_;
  bool waiting_is_keyed_ = false;

  // The same with two streams, where several may wait. Each keeps the bars as they stood, in case no redraw comes.
  struct Unmatched {
    Sample sample;
    StepResolver resolver;
    Time arrival;
  };
  bool two_streams_ = false;
  RedrawMatcher redraws_;
  Candidate* unmatched_of_ = nullptr;
  std::deque<Unmatched> unmatched_;
};

}  // namespace trainsitter
