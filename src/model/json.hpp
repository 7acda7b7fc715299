#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "model/verdict.hpp"

namespace trainsitter {

using Json = nlohmann::ordered_json;

// A missing value is null; non-finite numbers are "nan", "inf" and "-inf"; durations and times are in seconds.
Json json_of(double number);
inline Json json_of(Seconds duration) { return json_of(duration.count()); }
inline Json json_of(Time time) { return json_of(unix_seconds(time)); }
inline Json json_of(const std::string& text) { return text; }
Json json_of(std::integral auto number) { return number; }
Json json_of(const Finding& finding);
Json json_of(const Failure& failure);
Json json_of(const Goal& goal);
Json json_of(const Progress& progress);
Json json_of(const CheckpointReport& checkpoint);
Json json_of(const GitState& git);
Json json_of(const Hyperparameters& all);

template <typename T>
Json json_of(const std::vector<T>& values) {
  Json array = Json::array();
  for (const T& value : values) array.push_back(json_of(value));
  return array;
}

template <typename T>
Json json_of(const std::optional<T>& value) {
  return value ? json_of(*value) : Json{};
}

// Never throws: invalid UTF-8 is replaced.
std::string to_text(const Json& json, int indent = -1);

// Null unless the text is a JSON object of modest depth.
Json parse_object(std::string_view text);

// Null if `object` is not an object or lacks the key.
const Json& member(const Json& object, std::string_view key);

// Nothing if it is of another type, since stored files may be damaged.
template <typename T>
std::optional<T> json_as(const Json& value) {
  if constexpr (std::same_as<T, bool>) {
    if (value.is_boolean()) return value.get<T>();
  } else if constexpr (std::same_as<T, std::string>) {
    if (value.is_string()) return value.get<T>();
  } else if constexpr (std::integral<T>) {
    if (value.is_number_integer()) return value.get<T>();
  } else if constexpr (std::is_enum_v<T>) {
    if (value.is_string()) return from_name<T>(value.get_ref<const std::string&>());
  } else if constexpr (std::same_as<T, Time>) {
    if (value.is_number()) return time_at(value.get<double>());
  } else {
    if (value.is_number()) return T{value.get<double>()};
    if (value.is_string())
      return parse_real(value.get_ref<const std::string&>()).transform([](double number) { return T{number}; });
  }
  return std::nullopt;
}

template <typename T>
std::optional<T> member_as(const Json& object, std::string_view key) {
  return json_as<T>(member(object, key));
}

// A member that is fit to print, or "".
std::string text_member(const Json& object, std::string_view key);

std::vector<std::string> strings_in(const Json& array);
std::map<std::string, std::string> string_members_of(const Json& object);
std::map<std::string, std::int64_t> counts_in(const Json& object);

// The fields `git`, `versions` and `hyperparameters`.
Json setup_json(const RunSetup& setup);
RunSetup setup_from(const Json& json);
Hyperparameters hyperparameters_from(const Json& json);

std::optional<Goal> goal_from(const Json& json);
std::optional<Finding> finding_from(const Json& json);
std::optional<Failure> failure_from(const Json& json);

}  // namespace trainsitter
