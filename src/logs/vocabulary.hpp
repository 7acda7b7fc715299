#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// What people call things in training logs. All that depends on wording is here; the readers know only structure.
namespace trainsitter {

enum class Role : std::uint8_t {
  none,
  loss,
  grad_norm,
  step,
  step_or_total,  // "steps": a counter beside a loss, a setting elsewhere.
  total_steps,
  epoch,
  total_epochs,
  step_time,
  step_rate,
  elapsed,
  timestamp,
  reward,
};

inline bool is_counter(Role role) { return role == Role::step || role == Role::epoch || role == Role::step_or_total; }

struct Meaning {
  Role role = Role::none;
  // Which of several fields with one role to take: the higher.
  double fit = 0;
  bool validation = false;
  bool training = false;
  bool wanders = false;  // See LossChoice.
  double seconds = 1;    // The unit of a time, where the name gives it.
};

// The fit of each kind of loss name.
inline constexpr double whole_loss_fit = 4;        // "loss", "train/total_loss"
inline constexpr double averaged_loss_fit = 2.5;   // "avg loss"
inline constexpr double partial_loss_fit = 1;      // "box_loss"
inline constexpr double possible_loss_fit = 0.1;   // "nll", "mse"
inline constexpr double doubtful_loss_fit = 0.09;  // "obj", which is as often a detector's objectness

// "train/GradNorm" gives "train", "grad", "norm".
std::vector<std::string> words_of(std::string_view name);

Meaning meaning_of(std::string_view name);

// How well a name that the user gives fits that of a field: 1 if it is the same, less without its group, or else 0.
double fit_of_name(std::string_view field, std::string_view given);

// "train/val loss" gives "train loss" and "val loss", and "acc/loss" its two words. "train/loss" is one name.
std::optional<std::pair<std::string, std::string>> two_names_in(std::string_view name);

// What a word says about the line that it stands in.
enum class Cue : std::uint8_t {
  none,
  training,
  validation,
  summary,  // "Averaged", "finished"
  aside,    // "best", "saving": a loss that follows is only being quoted.
  filler,   // "INFO", "at", "with": never part of a name.
};

// Whether a line heads values of the training or of a validation, as "Validating..." and "Results on dev set:" do.
Cue cue_of_heading(std::string_view line);

// These take a lower-case word.
Cue cue_of(std::string_view word);
// Whether it can stand before another word as part of one name, like "grad" in "grad norm".
bool is_qualifier(std::string_view word);
// "tensor" in "tensor(0.5)"
bool is_number_wrapper(std::string_view word);
bool is_unit(std::string_view word);
// 1,000 for the "k" of "20k", and 1 for what is no such suffix.
double scale_of_suffix(std::string_view word);
std::optional<double> seconds_per_unit(std::string_view word);
// "mb/s"
bool is_byte_rate(std::string_view word);
// Whether a bar with these words is about preparing or moving data, though it may mention training.
bool names_work_on_data(std::span<const std::string> label);
// Keys whose value is the name of a metric, or tells training from validation.
bool names_a_metric(std::string_view key);
bool names_a_rank(std::string_view key);
bool names_a_phase(std::string_view key);

}  // namespace trainsitter
