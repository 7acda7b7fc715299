#pragma once

#include "model/run_view.hpp"

// What is drawn of a run, whatever it is drawn with.
namespace trainsitter {

struct Line {
  std::string name;
  std::vector<Point> points;
  std::size_t colour = 0;
  std::optional<Time> began;  // Of its run, from which its times are counted.
};

struct Chart {
  std::string title;
  std::vector<Line> lines;
  std::optional<double> limit;
  bool starts_at_zero = false;
  bool is_of_machine = false;
  bool compares = false;  // Its lines are of different runs or trials.
};

// A finding, or a restart.
struct Mark {
  std::optional<std::int64_t> index;
  std::optional<Seconds> time;
  std::string label;
  std::optional<Severity> severity;  // None for a restart.
};

// Values to places from 0 to 1, and back.
class Scale {
 public:
  Scale(double low, double high, bool is_log);
  // Logarithmic if the values are positive and that is wanted, or they span over two orders of magnitude.
  static Scale fitting(const Chart& chart, bool wants_log = false);

  double place(double value) const;
  double value_at(double place) const;
  bool is_log() const { return is_log_; }
  // Round values within it.
  std::vector<double> ticks(int most) const;

 private:
  double low_;
  double high_;
  bool is_log_;
};

// The loss, the gradient norm and the pace come first, of those that there are. Several runs are overlaid.
std::vector<Chart> charts_of(std::span<const RunView> runs);
std::vector<Mark> marks_of(const RunView& run);

// "1.5k", "0.002", "3e+12"
std::string short_number(double value);

}  // namespace trainsitter
