#include "logs/trackers/tracker_rows.hpp"

#include "logs/vocabulary.hpp"

namespace trainsitter {
namespace {

void append_names(std::string& key, const std::vector<NamedValue>& values) {
  for (const NamedValue& one : values) key.append(one.name) += '\0';
}

}  // namespace

void TrackerRows::take(TrackerRow& row) {
  if (row.values.empty()) return;
  // W&B's order changes from row to row.
  std::ranges::sort(row.values, {}, &NamedValue::name);
  const std::optional<Step> step = step_of(row);
  if (axis_ == Axis::job || trusts_steps_) state_totals();

  key_.assign(step ? step->name : "") += '\0';
  append_names(key_, row.values);
  slots_ = {step ? step->value : 0, row.time};
  for (const NamedValue& one : row.values) slots_.push_back(one.value);
  const auto outline = [&] {
    RecordOutline made{.keyed = true, .from_event_file = step && step->is_global};
    if (step) made.fields.push_back({.name = step->name, .slot = 0, .kind = ValueKind::integer});
    made.fields.push_back({.name = "wall_time", .slot = 1});
    for (Slot slot = 2; const NamedValue& one : row.values) made.fields.push_back({.name = one.name, .slot = slot++});
    return made;
  };
  interpreter_.take(layouts_.find(key_, outline), slots_);
}

// Takes the job's step out of the values. A row that gets none stands at the step of the last reading.
std::optional<TrackerRows::Step> TrackerRows::step_of(TrackerRow& row) {
  const Roles roles = roles_of(row.values);
  const bool has_own = roles.step && row.values[*roles.step].value >= 0;
  if (has_own) {
    const auto own = row.values.begin() + static_cast<std::ptrdiff_t>(*roles.step);
    job_step_ = {std::move(own->name), own->value, roles.step_is_global};
    job_step_is_new_ = true;
    row.values.erase(own);
  }
  if (roles.has_loss) {
    // A step that is logged in a call of its own counts if it comes as often as the loss, and not with each evaluation.
    loss_has_step_ |= has_own;
    if (has_own) axis_ = Axis::job;
    if (axis_ == Axis::undecided && losses_ > 0) axis_ = job_step_is_new_ ? Axis::job : Axis::tracker;
    job_step_is_new_ = false;
    ++losses_;
  }
  if (axis_ != Axis::tracker && job_step_) {
    if (!has_own && !roles.has_loss) return std::nullopt;
    // Under its own name, a plain "step" may start again with each epoch.
    return job_step_->is_global || (!has_own && !loss_has_step_) ? Step{"global_step", job_step_->value} : job_step_;
  }
  if (!row.step && !roles.has_loss) return std::nullopt;
  return Step{"global_step", static_cast<double>(row.step.value_or(losses_ - 1))};
}

TrackerRows::Roles TrackerRows::roles_of(const std::vector<NamedValue>& values) {
  key_.clear();
  append_names(key_, values);
  if (const auto known = roles_.find(key_); known != roles_.end()) return known->second;

  // Below this are batches and episodes, which start again with each epoch or count something else.
  constexpr double named_step_fit = 2;
  constexpr double global_step_fit = 3;
  const std::optional<std::string>& wanted = interpreter_.options().loss;
  Roles roles;
  double best_fit = 0;
  for (std::size_t at = 0; at < values.size(); ++at) {
    const std::string& name = values[at].name;
    const Meaning meaning = meaning_of(name);
    roles.has_loss |= wanted ? words_of(name) == words_of(*wanted) : meaning.role == Role::loss && !meaning.validation;
    const bool is_named = meaning.role == Role::step && meaning.fit >= named_step_fit;
    const double fit = is_named ? meaning.fit : (declared_axes_.contains(name) ? 1 : 0);
    if (meaning.validation || fit <= best_fit) continue;
    best_fit = fit;
    roles.step = at;
    roles.step_is_global = !is_named || fit >= global_step_fit;
  }
  constexpr std::size_t most_bytes = std::size_t{1} << 20;
  roles_bytes_ += key_.size() + sizeof roles;
  if (roles_bytes_ > most_bytes) {
    roles_.clear();
    roles_bytes_ = 0;
  }
  return roles_[key_] = roles;
}

void TrackerRows::declare_axis(std::string_view name) {
  constexpr std::size_t most = 64;
  // Epochs, tokens and seconds are axes too.
  if (!contains_any(lowercase(name), {"step", "iter", "update"}) || declared_axes_.size() >= most) return;
  if (declared_axes_.emplace(name.substr(0, SeriesTable::max_name_length)).second) roles_.clear();
}

void TrackerRows::take_setting(std::string_view name, std::string_view value) {
  constexpr std::size_t most = 16;
  const auto number = parse_real(value);
  if (!number || totals_.size() >= most || name.size() > SeriesTable::max_name_length) return;
  const Role role = meaning_of(name).role;
  if (role == Role::total_steps || role == Role::total_epochs) totals_.push_back({std::string{name}, *number});
}

void TrackerRows::state_totals() {
  for (const NamedValue& total : totals_) {
    const auto outline = [&] {
      return RecordOutline{.fields = {{.name = total.name, .slot = 0, .kind = ValueKind::integer}}, .keyed = true};
    };
    interpreter_.take(layouts_.find(total.name, outline), std::span{&total.value, 1});
  }
  totals_.clear();
}

}  // namespace trainsitter
