#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "logs/layout_cache.hpp"

namespace trainsitter {

struct NamedValue {
  std::string name;
  double value;
};

// What a job gave to a tracker in one call.
struct TrackerRow {
  static constexpr std::size_t max_values = 4 * SeriesTable::max_series;

  std::optional<std::int64_t> step;  // The tracker's, which may only count the calls.
  double time = 0;
  std::vector<NamedValue> values;
};

// Hands a tracker's rows to the interpreter, at the job's own step wherever it logs one beside the tracker's.
class TrackerRows {
 public:
  explicit TrackerRows(Interpreter& interpreter) : interpreter_{interpreter}, layouts_{interpreter} {}

  // Sorts the row's values.
  void take(TrackerRow& row);
  // An entry of the run's configuration, which may state its length.
  void take_setting(std::string_view name, std::string_view value);
  // The job charts against this field.
  void declare_axis(std::string_view name);
  // The tracker's steps are the job's own, and no count of calls.
  void trust_steps() { trusts_steps_ = true; }

 private:
  struct Roles {
    std::optional<std::size_t> step;
    bool step_is_global = false;
    bool has_loss = false;
  };
  struct Step {
    std::string name;
    double value = 0;
    bool is_global = true;
  };
  enum class Axis : std::uint8_t { undecided, job, tracker };

  Roles roles_of(const std::vector<NamedValue>& values);
  std::optional<Step> step_of(TrackerRow& row);
  void state_totals();

  Interpreter& interpreter_;
  LayoutCache layouts_;
  StringMap<Roles> roles_;
  std::size_t roles_bytes_ = 0;
  std::set<std::string, std::less<>> declared_axes_;
  std::vector<NamedValue> totals_;  // Until it is known that they count what the steps do.

  Axis axis_ = Axis::undecided;
  std::optional<Step> job_step_;
  bool job_step_is_new_ = false;  // Since the last loss.
  bool loss_has_step_ = false;
  std::int64_t losses_ = 0;
  bool trusts_steps_ = false;

  std::string key_;
  std::vector<double> slots_;
};

}  // namespace trainsitter
