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
  void on_reading(const Reading& reading) override;
  void on_metric(const Metric& metric, double value) override;
  void on_validation_loss(double loss) override;

  // Of the other series, only those that change and are not among the four already.
  TrainingCurves curves(const SourceAnalysis& source) const;

 private:
  TrainingCurves curves_;
  std::map<std::string, Curve> goals_;
  std::vector<Curve> series_;  // By id.
  Point last_;
  std::optional<Point> paced_from_;
};

}  // namespace trainsitter
