#include "store/series_writer.hpp"

#include "base/text.hpp"
#include "store/run_folder.hpp"

namespace trainsitter {
namespace {

// Files are read in the order of their names, which must hold for two that begin within a second, and for one from a
// machine whose clock is behind the last one's.
Path event_file_in(const Path& folder, std::string_view host, Time now) {
  constexpr std::string_view prefix = "events.out.tfevents.";
  auto micros = static_cast<std::int64_t>(unix_seconds(now) * 1e6);
  for (const Path& earlier : event_files_in(folder)) {
    const std::string name = earlier.filename();
    const auto began = name.starts_with(prefix) ? parse_real(name.substr(prefix.size(), 17)) : std::nullopt;
    if (began > 0 && began < 9e9) micros = std::max(micros, static_cast<std::int64_t>(*began * 1e6) + 10);
  }
  return folder / fmt::format("{}{}.{:06}.{}", prefix, micros / 1'000'000, micros % 1'000'000, host);
}

}  // namespace

SeriesWriter::SeriesWriter(Path folder, std::string_view host, Time now)
    : folder_{std::move(folder)}, opened_{now}, events_{event_file_in(folder_, host, now)} {}

void SeriesWriter::write_scalars(Time time, std::int64_t step, std::span<const EventScalar> scalars) {
  bool replaces = false;
  for (const EventScalar& scalar : written_since_restart_ ? scalars : std::span<const EventScalar>{}) {
    if (!scalar.tag.starts_with("system/") && !written_since_restart_->contains(scalar.tag))
      replaces = written_since_restart_->emplace(scalar.tag).second;
  }
  (replaces ? append_replacing_record : append_scalar_record)(unwritten_events_, unix_seconds(time + clock_offset_),
                                                              step, scalars);
  constexpr std::size_t worth_writing = 1 << 16;
  if (unwritten_events_.size() >= worth_writing) flush();
}

void SeriesWriter::write_named(Time time, std::int64_t step, std::span<const std::pair<std::string, double>> named) {
  std::vector<EventScalar> scalars;
  scalars.reserve(named.size());
  for (const auto& [tag, value] : named) scalars.push_back({tag, value});
  write_scalars(time, step, scalars);
}

void SeriesWriter::write_hyperparameters(Time time, const Hyperparameters& all) {
  append_hyperparameter_record(unwritten_events_, unix_seconds(time + clock_offset_), all);
}

void SeriesWriter::flush() {
  if (events_.is_empty()) {
    std::string opening;
    append_version_record(opening, unix_seconds(opened_ + clock_offset_));
    unwritten_events_.insert(0, opening);
  }
  if (!unwritten_events_.empty()) append(events_, unwritten_events_);
  unwritten_events_.clear();
}

void SeriesWriter::append(AppendFile& file, std::string_view bytes) {
  if (!folder_.empty()) note(file.append(bytes));
}

void SeriesWriter::note(const Result<>& result) {
  if (!result && !std::exchange(had_trouble_, true)) trouble_ = result.error();
}

}  // namespace trainsitter
