#include "query/series_export.hpp"

#include <cmath>

#include "observe/log_set.hpp"
#include "query/stored_run.hpp"
#include "store/system_series.hpp"

namespace trainsitter {
namespace {

void append(WholeSeries& series, const WholeSeries::Entry& entry) {
  while (!series.entries.empty() && series.entries.back().index >= entry.index) series.entries.pop_back();
  series.entries.push_back(entry);
}

// Some logs have only a time of day, or a bar's elapsed time.
double dated(std::optional<Time> time) { return time > time_at(1e9) ? unix_seconds(*time) : NAN; }

}  // namespace

Result<std::vector<WholeSeries>> read_job_series(const Path& path, bool is_run, const AnalysisOptions& options,
                                                 const ReadObserver& observer) {
  std::map<const SourceAnalysis*, std::vector<WholeSeries>> of_source;
  std::int64_t points = 0;
  const auto listen = [&](SourceAnalysis& source) {
    source.interpreter().set_series_listener([&points, &all = of_source[&source]](std::int64_t index,
                                                                                  std::optional<Time> time,
                                                                                  std::span<const SeriesValue> values) {
      for (const auto& [id, value] : values) {
        if (id >= all.size()) all.resize(id + 1);
        append(all[id], {index, dated(time), value});
        ++points;
      }
    });
  };
  const auto within_limit = [&](std::size_t bytes) { return observer(bytes) && points <= max_exported_points; };
  std::optional<StoredRun> run;
  std::optional<LogSet> logs;
  const auto read = is_run ? run.emplace(path, options, listen).read(within_limit)
                           : logs.emplace(path, options, listen).read_all(within_limit);
  if (!read) return std::unexpected(read.error());
  if (points > max_exported_points)
    return fail("{} has over {} points", path.native(), with_commas(max_exported_points));

  const SourceAnalysis& lead = is_run ? run->lead() : logs->lead();
  std::vector<WholeSeries> series = std::move(of_source[&lead]);
  for (SeriesId id = 0; id < series.size(); ++id) {
    series[id].name = lead.interpreter().series().name(id);
    if (!lead.holds_events()) continue;
    for (WholeSeries::Entry& entry : series[id].entries) entry.value = as_written(entry.value);
  }
  std::erase_if(series, [](const WholeSeries& one) { return one.entries.empty(); });
  return series;
}

std::vector<WholeSeries> read_system_series(const Path& run) {
  std::map<std::string, WholeSeries> by_name;
  SystemEvents{run,
               [&](const Event& event) {
                 for (const auto& [tag, value] : event.scalars) {
                   // These two count steps and not seconds.
                   if (tag.starts_with("system/profile/") || tag == "system/parameters" ||
                       by_name.size() >= SeriesTable::max_series)
                     continue;
                   append(by_name[printable(tag)], {event.step, event.wall_time, as_written(value)});
                 }
               }}
      .poll();
  std::vector<WholeSeries> series;
  series.reserve(by_name.size());
  for (auto& [name, one] : by_name) series.push_back({name, std::move(one.entries)});
  return series;
}

void write_as_events(std::span<const WholeSeries> series, Time now, const std::function<void(std::string_view)>& out) {
  std::string bytes;
  append_version_record(bytes, unix_seconds(now));
  for_each_row(series, [&](std::int64_t index, double time, std::span<const std::optional<double>> values) {
    std::vector<EventScalar> scalars;
    for (std::size_t at = 0; at < values.size(); ++at) {
      if (values[at]) scalars.push_back({series[at].name, *values[at]});
    }
    append_scalar_record(bytes, std::isnan(time) ? unix_seconds(now) : time, index, scalars);
    if (bytes.size() > 1 << 16) out(std::exchange(bytes, {}));
  });
  out(bytes);
}

}  // namespace trainsitter
