#pragma once

#include <map>

#include "model/curve.hpp"
#include "model/diagnosis.hpp"
#include "model/trace.hpp"

namespace trainsitter {

struct TrainingCurves {
  Curve goal;  // Empty where that is one of the losses.
  Curve loss;
  Curve validation_loss;
  Curve grad_norm;
  Curve pace;  // Seconds a step.
  std::map<std::string, Curve> others;
};

// The curves of a run, or of one of its trials, among others.
struct DrawnRun {
  std::optional<std::size_t> trial;
  std::string label;
  std::size_t colour = 0;
};

// All that is shown of one run or log, with the findings of `check` and `why`.
struct RunView {
  std::string name;
  Verdict verdict;
  Observations observations;
  Diagnosis diagnosis;
  TrainingCurves curves;
  std::vector<TrainingCurves> earlier_trials;
  std::vector<DrawnRun> drawn;           // None if it is shown alone.
  std::map<std::string, Curve> machine;  // By the series' names under system/.
  std::vector<Attempt> attempts;
  std::optional<Time> began;
  std::optional<Time> until;
  std::vector<std::string> actions;
  std::vector<std::string> last_lines;
  std::string stacks;  // The latest evidence file.
  std::optional<TraceSummary> profile;
};

// A line of `ls`.
struct RunLine {
  RunSummary run;
  Progress progress;
  std::optional<Energy> energy;
  std::optional<Failure> failure;
  Time started;
  std::optional<FindingKind> open_finding;
  std::optional<std::string> trouble;  // Why its record cannot be read.
  std::string name;                    // Its path within the folder that is listed.
  Hyperparameters hyperparameters;
};

}  // namespace trainsitter
