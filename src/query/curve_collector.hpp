#pragma once

#include "model/run_view.hpp"
#include "observe/source_analysis.hpp"

namespace trainsitter {

// Keeps what is drawn of one source.
class CurveCollector final : public ReadingSink {
 public:
  explicit CurveCollector(SourceAnalysis& source);
  CurveCollector(const CurveCollector&) = delete;
  CurveCollector& operator=(const CurveCollector&) = delete;

  void on_loss_chosen(const LossChoice& choice) override;
  void on_next_trial() override;
  void on_reading(const Reading& reading) override;
  void on_metric(const Metric& metric, double value) override;
  void on_validation_loss(double loss) override;

  // Of the other series, those that are not among the four already, and without `has_all` only a few that change.
  TrainingCurves curves(const SourceAnalysis& source, bool has_all) const;
  std::vector<TrainingCurves> earlier_trials(const SourceAnalysis& source) const;

 private:
  TrainingCurves curves_;
  std::vector<std::pair<TrainingCurves, std::map<std::string, Curve>>> earlier_trials_;  // With their goals.
  std::map<std::string, Curve> goals_;
  std::vector<Curve> series_;  // By id.
  Point last_;
  std::optional<Point> paced_from_;
};

}  // namespace trainsitter
