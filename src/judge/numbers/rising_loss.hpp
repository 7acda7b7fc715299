#pragma once

#include "judge/finding_book.hpp"
#include "judge/numbers/loss_history.hpp"
#include "model/limits.hpp"
#include "model/reading.hpp"

namespace trainsitter {

// Spikes and divergence of a positive loss that ought to fall. A spike that does not pass becomes a divergence.
class RisingLossDetector {
 public:
  RisingLossDetector(FindingBook& book, const Limits& limits, bool on_bar)
      : limits_{limits}, on_bar_{on_bar}, incident_{book} {}

  void judge(double loss, const Reading& reading);
  void rewind(const Position& position);
  // It has diverged, and has had the time to show that it is not coming down as it does on new data.
  bool lasts() const;

 private:
  struct Excursion {
    Position start;
    double baseline = 0;
    double passed_under = 0;
    double peak = 0;
    double highest_level = 0;
    Window<double, 128> losses;
    std::int64_t readings = 0;
    std::int64_t calm_in_a_row = 0;
    Position calm_from;
    bool diverged = false;
  };

  // The level that it rose from, if it is a spike.
  std::optional<double> spike_baseline(double loss, const Reading& reading);
  void watch_trend(double loss, const Position& position, bool block_closed);
  void begin(const Position& position, double baseline);
  void follow(double loss, const Position& position);
  bool has_diverged(double loss) const;
  void report(double loss, const Position& position);
  void end(std::string note);

  const Limits& limits_;
  bool on_bar_;
  Incident incident_;
  LossHistory history_;
  std::optional<Excursion> excursion_;

  double previous_ = 0;
  std::int64_t rises_in_a_row_ = 0;
  std::int64_t high_blocks_ = 0;
  Window<double, 4> passed_ratios_;
  Position last_near_best_;
  std::optional<double> epoch_;
  std::int64_t readings_in_epoch_ = 0;
};

}  // namespace trainsitter
