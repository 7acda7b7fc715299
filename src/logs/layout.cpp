#include "logs/layout.hpp"

#include <unordered_set>

#include "logs/metric_names.hpp"
#include "logs/vocabulary.hpp"

namespace trainsitter {
namespace {

struct Field : OutlineField {
  Meaning meaning;

  bool is_number() const { return kind == ValueKind::integer || kind == ValueKind::real; }
  bool is_bare_integer() const {
    return name.empty() && kind == ValueKind::integer && total == no_slot && unit.empty();
  }
  bool is_source_line() const {
    return kind == ValueKind::integer && meaning.role == Role::none &&
           (name.contains('.') || name.contains("__") || name == "cuda");
  }
  bool is_bare_unit() const { return !assigned && name.size() == 1; }
  bool about_validation() const { return meaning.validation || (validation && !meaning.training); }
  // "Train: 3/50" names the phase, not the number.
  bool is_unnamed() const {
    const std::string word = lowercase(name);
    return name.empty() || cue_of(word) == Cue::training || cue_of(word) == Cue::validation || word == "progress";
  }
};

class LayoutMaker {
 public:
  LayoutMaker(RecordOutline outline, const ReadOptions& options) : outline_{std::move(outline)}, options_{options} {
    for (OutlineField& field : outline_.fields) {
      // "global_step/max_steps": "20/500"
      const bool names_both = field.total != no_slot && field.name.contains('/');
      Meaning meaning = meaning_of(field.name);
      if (names_both && meaning.role == Role::total_steps) meaning = meaning_of(split(field.name, '/')[0]);
      if (field.unit == "f") continue;  // "{val_loss:.2f}"
      field.validation |= outline_.validation;
      fields_.push_back({std::move(field), meaning});
    }
    has_counter_ = best_in(Role::step) != nullptr || best_in(Role::epoch) != nullptr;
  }

  Layout make() && {
    // A dump of settings can state the run's length, and nothing else.
    constexpr int switches_of_settings = 4;
    if (outline_.switches >= switches_of_settings && !(has_whole_loss() && best_in(Role::step) != nullptr)) {
      choose_totals();
      return std::move(layout_);
    }
    layout_.nulls = std::move(outline_.nulls);
    layout_.keyed = outline_.keyed;
    layout_.summary = outline_.summary;
    // A Trainer that counts tokens has its runtime in every line.
    layout_.closing = has_field("train_runtime") && (has_field("train_loss") || has_field("train_samples_per_second"));
    if (layout_.closing)
      layout_.runtime = slot_of(best([](const Field& field) { return field.name.ends_with("train_runtime"); }));
    choose_losses();
    choose_counters();
    choose_second_counter();
    if (layout_.loss != no_slot)
      layout_.rank = slot_of(best([](const Field& field) { return names_a_rank(lowercase(field.name)); }));
    layout_.bar = outline_.bar && layout_.count != no_slot;
    layout_.foreign_bar = outline_.foreign_bar && layout_.loss == no_slot;
    layout_.labelled_bar = outline_.labelled_bar;
    layout_.counts_whole_run =
        layout_.bar && outline_.says_progress && !layout_.foreign_bar && layout_.epoch == no_slot;
    layout_.repeats_count = outline_.from_event_file || layout_.count_scale > 1;
    choose_totals();
    choose_times();
    list_columns();
    return std::move(layout_);
  }

 private:
  bool has_field(std::string_view ending) const {
    return std::ranges::any_of(fields_, [&](const Field& field) { return field.name.ends_with(ending); });
  }

  bool has_whole_loss() const {
    return std::ranges::any_of(fields_, [&](const Field& field) { return loss_fit(field) >= averaged_loss_fit; });
  }

  // The field with the highest positive score; the first of equals.
  template <typename Score>
  const Field* best(Score score) const {
    const Field* chosen = nullptr;
    double highest = 0;
    for (const Field& field : fields_) {
      if (const double value = field.is_number() ? score(field) : 0; value > highest) {
        highest = value;
        chosen = &field;
      }
    }
    return chosen;
  }

  const Field* best_in(Role role) const {
    return best([&](const Field& field) { return field.meaning.role == role ? field.meaning.fit + 0.001 : 0; });
  }

  static Slot slot_of(const Field* field) { return field != nullptr ? field->slot : no_slot; }

  static std::string series_name(const Field& field) {
    return field.about_validation() && !field.meaning.validation ? "val/" + field.name : field.name;
  }

  double loss_fit(const Field& field) const {
    if (field.meaning.role != Role::loss || field.quoted_aside || is_unit(field.unit) || field.unit == "%") return 0;
    // In a sentence, "loss 3" is more likely prose than a reading.
    const bool like_prose = field.kind == ValueKind::integer && !field.assigned;
    const bool needs_counter = like_prose || field.meaning.fit <= doubtful_loss_fit;
    return needs_counter && !has_counter_ ? 0 : field.meaning.fit;
  }

  void choose_losses() {
    const Field* const loss = best([&](const Field& field) {
      if (options_.loss) return fit_of_name(series_name(field), *options_.loss) * whole_loss_fit;
      return field.about_validation() ? 0 : loss_fit(field);
    });
    const Field* const validation =
        best([&](const Field& f) { return f.about_validation() && &f != loss ? loss_fit(f) : 0; });
    layout_.validation_loss = slot_of(validation);
    if (loss == nullptr) {
      layout_.validation = std::ranges::any_of(fields_, &Field::about_validation);
      layout_.grad_norm = slot_of(best_in(Role::grad_norm));
      return;
    }
    layout_.loss = loss->slot;
    layout_.loss_name = series_name(*loss);
    layout_.loss_fit = options_.loss ? whole_loss_fit : loss->meaning.fit;
    layout_.beside_reward = !loss->meaning.wanders && best_in(Role::reward) != nullptr;
    layout_.wanders = loss->meaning.wanders || layout_.beside_reward;

    const std::string group = loss->name.substr(0, loss->name.find('/') + 1);
    layout_.grad_norm = slot_of(best([&](const Field& field) {
      const double same_group = !group.empty() && field.name.starts_with(group) ? 10 : 0;
      return field.meaning.role == Role::grad_norm ? field.meaning.fit + same_group : 0;
    }));
  }

  void take_counter(const Field& field, CounterKind kind) {
    layout_.counter = kind;
    layout_.counter_name = field.is_unnamed() ? "" : lowercase(field.name);
    layout_.count = field.slot;
    layout_.count_total = field.total;
    layout_.count_scale = scale_of_suffix(field.unit);
    layout_.total_scale = scale_of_suffix(field.total_unit);
  }

  void take_epoch(const Field& field) {
    layout_.epoch = field.slot;
    layout_.total_epochs = field.total;
  }

  const Field* named_counter() const {
    return best([&](const Field& field) {
      const Meaning& meaning = field.meaning;
      const bool counts = meaning.role == Role::step_or_total && (layout_.loss != no_slot || field.total != no_slot) &&
                          best_in(Role::step) == nullptr;
      // A lone letter needs its colon, and "0.5 s", "Step: 50ms" and "Step: 1s20ms" are times.
      const bool is_time = field.assigned && (seconds_per_unit(field.unit) || field.unit.ends_with("ms"));
      const bool plausible = !is_time && (field.name.size() > 1 || (field.assigned && field.unit.empty())) &&
                             (field.kind == ValueKind::integer || meaning.fit > 1);
      return (meaning.role == Role::step || counts) && plausible ? meaning.fit : 0;
    });
  }

  std::vector<const Field*> unnamed_fractions() const {
    std::vector<const Field*> fractions;
    for (const Field& field : fields_) {
      const bool beside_bar = outline_.bar && field.meaning.role == Role::none && !field.assigned;
      if (field.total != no_slot && field.kind == ValueKind::integer && (field.is_unnamed() || beside_bar)) {
        fractions.push_back(&field);
      }
    }
    // "Acc: 40% (512/1280) 10/391"
    if (fractions.size() > 1 && fractions[0] != fields_.data() && fractions[0][-1].unit == "%" &&
        fractions[0][-1].assigned && !fractions[0][-1].is_unnamed())
      fractions.erase(fractions.begin());
    return fractions;
  }

  void choose_counters() {
    const Field* const epoch = best([](const Field& field) {
      const bool is_epoch = field.meaning.role == Role::epoch && (field.name.size() > 1 || field.total != no_slot);
      return is_epoch ? field.meaning.fit : 0;
    });
    if (epoch != nullptr) take_epoch(*epoch);

    std::vector<const Field*> fractions = unnamed_fractions();
    const Field* const named = named_counter();
    // A fraction before the epoch is something else, such as a rank of so many, but not in "300/900 (epoch 1.25)".
    const bool epoch_is_derived = epoch != nullptr && epoch->kind == ValueKind::real && named == nullptr &&
                                  !fractions.empty() && fractions[0]->opens_record && fractions[0] < epoch;
    if (epoch_is_derived) return take_counter(*fractions[0], CounterKind::step);
    if (!outline_.bar) std::erase_if(fractions, [&](const Field* fraction) { return fraction->slot < layout_.epoch; });
    // "[2/10][20/500]" and "[2/10] step 20/500"
    const bool before_named =
        !fractions.empty() && named != nullptr && named->total != no_slot && fractions[0] < named && !outline_.bar;
    if (layout_.epoch == no_slot && (before_named || (fractions.size() > 1 && named == nullptr))) {
      take_epoch(*fractions.front());
      fractions.erase(fractions.begin());
    }

    if (named != nullptr && (named->meaning.fit > 1 || fractions.empty())) {
      const bool global = outline_.from_event_file || named->meaning.fit >= 3;
      const bool lesser = named->meaning.fit <= 1 && named->name.size() > 1;
      take_counter(*named, global ? CounterKind::global : (lesser ? CounterKind::fraction : CounterKind::step));
    } else if (!fractions.empty()) {
      const Field* const fraction = fractions.front();
      take_counter(*fraction, CounterKind::fraction);
      // "Train: 205 [20/500]"
      const Field* const before = fraction == fields_.data() ? nullptr : fraction - 1;
      if (layout_.epoch == no_slot && before != nullptr && !before->name.empty() && before->is_unnamed() &&
          before->kind == ValueKind::integer) {
        take_epoch(*before);
      }
    } else if (layout_.loss != no_slot && layout_.epoch == no_slot) {
      choose_bare_counters();
    }
  }

  void choose_second_counter() {
    if (layout_.counter < CounterKind::step || layout_.loss == no_slot) return;
    const Field* const second = best([&](const Field& field) {
      return field.meaning.role == Role::step && field.slot != layout_.count ? field.meaning.fit - 1 : 0;
    });
    layout_.second_count = slot_of(second);
    if (second != nullptr) layout_.second_counter_name = lowercase(second->name);
  }

  // "[2, 400] loss: 0.5" and "400 loss 0.5"
  void choose_bare_counters() {
    const auto opens = [&](std::size_t i) {
      return i < fields_.size() && fields_[i].opens_record && fields_[i].is_bare_integer();
    };
    std::size_t first = 0;
    while (first < fields_.size() && fields_[first].in_prefix) ++first;
    if (!opens(first)) return;
    if (opens(first + 1)) take_epoch(fields_[first++]);
    take_counter(fields_[first], CounterKind::bare);
  }

  void choose_totals() {
    const Field* const steps = best([&](const Field& field) {
      if (field.slot == layout_.count || field.quoted_aside || field.about_validation()) return 0.0;
      if (field.unit == "%" || (is_unit(field.unit) && scale_of_suffix(field.unit) == 1)) return 0.0;
      if (field.meaning.role == Role::total_steps) return field.meaning.fit;
      if (field.meaning.role != Role::step_or_total) return 0.0;
      const bool says_total = lowercase(field.name).contains("total") || field.meaning.training;
      return says_total ? 2.0 : (field.assigned && layout_.count == no_slot ? 1.0 : 0.0);
    });
    if (steps != nullptr) {
      layout_.declared_steps = steps->slot;
      layout_.declared_steps_scale = scale_of_suffix(steps->unit);
      const bool bare_plural = words_of(steps->name).size() == 1 && steps->meaning.role == Role::step_or_total;
      layout_.declared_steps_fit = bare_plural ? 1 : 2;
    }
    const Field* const epochs = best_in(Role::total_epochs);
    if (layout_.total_epochs == no_slot && epochs != nullptr && epochs->assigned) layout_.total_epochs = epochs->slot;
  }

  static bool is_clock(const Field& field) {
    return field.kind == ValueKind::clock || field.kind == ValueKind::short_clock;
  }

  static bool is_in_known_unit(const Field& field) {
    return field.is_number() &&
           (seconds_per_unit(field.unit) || field.unit.empty() || field.unit == lowercase(field.name));
  }

  bool tells_elapsed_time(const Field& field) const {
    if (field.meaning.role == Role::elapsed) return is_in_known_unit(field) || field.kind == ValueKind::clock;
    return is_clock(field) && field.name.empty() && layout_.bar && field.slot > layout_.count;
  }

  static bool tells_step_time(const Field& field) {
    const bool plain_milliseconds = field.unit == "ms" && is_one_of(lowercase(field.name), {"ms", "time"});
    return is_in_known_unit(field) && (field.meaning.role == Role::step_time || plain_milliseconds);
  }

  static bool is_stamp(const Field& field) {
    const bool named_so = field.meaning.role == Role::timestamp;
    // A number is taken only if its value turns out to be a plausible Unix time.
    if (field.is_number())
      return field.unit.empty() && (named_so || (field.opens_record && field.kind == ValueKind::real));
    const bool has_time_of_day = field.kind != ValueKind::short_clock && field.kind != ValueKind::other;
    return has_time_of_day && (named_so || field.name.empty() || !field.assigned) && lowercase(field.name) != "eta";
  }

  void choose_times() {
    for (const Field& field : fields_) {
      const TimeSlot time{field.slot, field.kind, seconds_per_unit(field.unit).value_or(field.meaning.seconds),
                          field.opens_record};
      const auto offer = [&](TimeSlot& place) { place = place ? place : time; };
      if (tells_elapsed_time(field)) {
        offer(layout_.elapsed);
      } else if (tells_step_time(field)) {
        offer(layout_.step_time);
      } else if (field.meaning.role == Role::step_rate && field.is_number()) {
        layout_.step_rate = field.slot;
      } else if (is_stamp(field)) {
        offer(layout_.stamp);
      }
    }
  }

  void list_columns() {
    std::unordered_set<std::string> names;
    for (const Field& field : fields_) {
      const bool is_axis = field.slot == layout_.count || field.slot == layout_.epoch ||
                           field.slot == layout_.stamp.slot || field.slot == layout_.rank;
      if (field.name.empty() || !field.is_number() || is_axis || field.in_prefix ||
          (field.is_source_line() && (!outline_.keyed || field.name.ends_with(".py"))) || field.is_bare_unit())
        continue;
      const std::string name = series_name(field);
      if (!names.insert(name).second) continue;
      const bool is_training_loss = !field.about_validation() && loss_fit(field) >= partial_loss_fit;
      const Metric metric = metric_of(name, options_);
      const bool is_metric = !field.quoted_aside && (metric.role != MetricRole::none || metric.goal_fit > 0 ||
                                                     is_training_loss || field.meaning.role == Role::grad_norm);
      layout_.columns.push_back({name, field.slot, is_training_loss, is_metric, !field.assigned});
      if (const Field* const next = &field + 1;
          &field != &fields_.back() && next->name.empty() && next->kind == ValueKind::real)
        layout_.columns.back().mean_so_far = next->slot;
      layout_.has_metric |= metric.goal_fit > 0;
    }
  }

  RecordOutline outline_;
  const ReadOptions& options_;
  std::vector<Field> fields_;
  bool has_counter_ = false;
  Layout layout_;
};

}  // namespace

Layout make_layout(RecordOutline outline, const ReadOptions& options) {
  return LayoutMaker{std::move(outline), options}.make();
}

}  // namespace trainsitter
