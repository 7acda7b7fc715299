#include "model/series.hpp"

#include <fmt/format.h>

#include <cmath>

namespace trainsitter {

double as_written(double value) {
  const bool is_float = std::abs(value) < 1e38 && static_cast<float>(value) == value;
  return is_float ? *parse_real(fmt::format("{}", static_cast<float>(value))) : value;
}

std::optional<SeriesId> SeriesTable::intern(std::string_view name) {
  if (series_.size() >= max_series && !ids_.contains(name.substr(0, max_name_length))) return std::nullopt;
  return intern_essential(name);
}

SeriesId SeriesTable::intern_essential(std::string_view name) {
  const auto [entry, added] =
      ids_.try_emplace(std::string{name.substr(0, max_name_length)}, static_cast<SeriesId>(series_.size()));
  if (added) series_.push_back({printable(entry->first)});
  return entry->second;
}

}  // namespace trainsitter
