#include "query/series_export.hpp"

#include <cmath>

#include "observe/log_set.hpp"
#include "query/stored_run.hpp"
#include "store/system_series.hpp"

namespace trainsitter {
namespace {

// Some logs have only a time of day, or a bar's elapsed time.
double dated(std::optional<Time> time) { return time > time_at(1e9) ? unix_seconds(*time) : NAN; }

}  // namespace

void ExportedSeries::for_each_row(const RowListener& on_row) {
  if (!holds_floats) return spool.for_each_row(places, on_row);
  std::vector<std::optional<double>> rounded(places.size());
  spool.for_each_row(places, [&](std::int64_t index, double time, std::span<const std::optional<double>> values) {
    std::ranges::transform(values, rounded.begin(),
                           [](std::optional<double> value) { return value.transform(as_written); });
    on_row(index, time, rounded);
  });
}

Result<ExportedSeries> read_job_series(const Path& path, bool is_run, const AnalysisOptions& options,
                                       const ReadObserver& observer) {
  ExportedSeries series;
  SeriesSpool& spool = series.spool;
  std::map<const SourceAnalysis*, std::vector<std::size_t>> places_of;
  std::int64_t points = 0;
  const auto listen = [&](SourceAnalysis& source) {
    source.interpreter().set_series_listener(
        [&points, &spool, &places = places_of[&source]](std::int64_t index, std::optional<Time> time,
                                                        std::span<const SeriesValue> values) {
          for (const auto& [id, value] : values) {
            while (id >= places.size()) places.push_back(spool.add_series());
            spool.append(places[id], {index, dated(time), value});
            ++points;
          }
        });
  };
  const auto within_limit = [&](std::size_t bytes) {
    return observer(bytes) && points <= max_exported_points && spool.status();
  };
  std::optional<StoredRun> run;
  std::optional<LogSet> logs;
  const auto read = is_run ? run.emplace(path, options, listen).read(within_limit)
                           : logs.emplace(path, options, listen).read_all(within_limit);
  if (!read) return std::unexpected(read.error());
  if (!spool.status()) return std::unexpected(spool.status().error());
  if (points > max_exported_points)
    return fail("{} has over {} points", path.native(), with_commas(max_exported_points));

  const SourceAnalysis& lead = is_run ? run->lead() : logs->lead();
  series.holds_floats = lead.holds_events();
  const std::vector<std::size_t>& places = places_of[&lead];
  for (SeriesId id = 0; id < places.size(); ++id) {
    if (spool.is_empty(places[id]) || lead.is_mere_count(lead.interpreter().series().name(id))) continue;
    series.names.push_back(lead.interpreter().series().name(id));
    series.places.push_back(places[id]);
  }
  return series;
}

Result<ExportedSeries> read_system_series(const Path& run) {
  ExportedSeries series;
  series.holds_floats = true;
  std::map<std::string, std::size_t> by_name;
  SystemEvents{run,
               [&](const Event& event) {
                 for (const auto& [tag, value] : event.scalars) {
                   // These two count steps and not seconds.
                   if (tag.starts_with("system/profile/") || tag == "system/parameters" ||
                       by_name.size() >= SeriesTable::max_series)
                     continue;
                   const auto [named, is_new] = by_name.try_emplace(printable(tag));
                   if (is_new) named->second = series.spool.add_series();
                   series.spool.append(named->second, {event.step, event.wall_time, value});
                 }
               }}
      .poll();
  if (!series.spool.status()) return std::unexpected(series.spool.status().error());
  for (const auto& [name, place] : by_name) {
    series.names.push_back(name);
    series.places.push_back(place);
  }
  return series;
}

void write_as_events(ExportedSeries& series, Time now, const std::function<void(std::string_view)>& out) {
  std::string bytes;
  append_version_record(bytes, unix_seconds(now));
  series.for_each_row([&](std::int64_t index, double time, std::span<const std::optional<double>> values) {
    std::vector<EventScalar> scalars;
    for (std::size_t at = 0; at < values.size(); ++at) {
      if (values[at]) scalars.push_back({series.names[at], *values[at]});
    }
    append_scalar_record(bytes, std::isnan(time) ? unix_seconds(now) : time, index, scalars);
    if (bytes.size() > 1 << 16) out(std::exchange(bytes, {}));
  });
  out(bytes);
}

}  // namespace trainsitter
