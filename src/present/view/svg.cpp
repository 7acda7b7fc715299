#include "present/view/svg.hpp"

#include <cmath>
#include <set>

#include "base/units.hpp"
#include "present/view/markup.hpp"

namespace trainsitter {
namespace {

constexpr std::size_t colour_count = 8;

std::optional<double> seconds_of(const Line& line, const Point& point) {
  return point.time && line.began ? std::optional{(*point.time - *line.began).count()} : std::nullopt;
}

std::string number_data(std::optional<double> value, int digits) {
  return value && std::isfinite(*value) ? fmt::format("{:.{}g}", *value, digits) : "null";
}

std::string points_data(const Line& line) {
  std::vector<std::string> points;
  points.reserve(line.points.size());
  for (const Point& point : line.points)
    points.push_back(fmt::format("[{},{},{}]", number_data(point.index, 15), number_data(seconds_of(line, point), 8),
                                 number_data(point.value, 5)));
  return "[" + join(points, ",") + "]";
}

std::string_view class_of(const Mark& mark) { return mark.severity ? name_of(*mark.severity) : "restart"; }

std::string legend_entry(std::string_view classes, std::string_view name) {
  return fmt::format(R"(<span><i class="{}"></i>{}</span>)", classes, html_text(name));
}

}  // namespace

ChartPainter::ChartPainter(std::span<const Chart> charts, std::vector<Mark> marks) : marks_{std::move(marks)} {
  by_step_ = std::ranges::any_of(charts, [](const Chart& chart) { return !chart.is_of_machine; });
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  for (const Chart& chart : charts) {
    for (const Line& line : chart.lines) {
      for (const Point& point : line.points) {
        has_times_ |= seconds_of(line, point).has_value();
        low = std::min(low, x_of(line, point).value_or(low));
        high = std::max(high, x_of(line, point).value_or(high));
      }
    }
  }
  if (low <= high) axis_ = {low, high, false};
}

std::optional<double> ChartPainter::x_of(const Line& line, const Point& point) const {
  return by_step_ ? std::optional<double>{point.index} : seconds_of(line, point);
}

std::string ChartPainter::path_of(const Line& line, const Scale& values) const {
  // What a restart has done again is drawn once.
  std::vector<std::pair<double, double>> kept;
  for (const Point& point : line.points) {
    const auto x = x_of(line, point);
    if (!x) continue;
    while (!kept.empty() && kept.back().first > *x) kept.pop_back();
    kept.emplace_back(*x, point.value);
  }
  std::string path;
  bool is_drawing = false;
  for (const auto& [x, value] : kept) {
    const bool goes_on = std::exchange(is_drawing, std::isfinite(value));
    // A point alone shows as a dot.
    if (is_drawing)
      path += fmt::format("{}{:.1f} {:.0f}{}", goes_on ? "L" : "M", 1000 * axis_.place(x),
                          1000 * (1 - values.place(value)), goes_on ? "" : "h0");
  }
  return path;
}

std::string ChartPainter::figure(const Chart& chart, bool is_wide) const {
  const Scale values = Scale::fitting(chart);
  std::string guides;
  for (const double tick : values.ticks(5)) {
    guides +=
        fmt::format(R"(<line x2="100%" y1="{0:.2f}%" y2="{0:.2f}%"/><text class="y" x="-6" y="{0:.2f}%">{1}</text>)",
                    100 * (1 - values.place(tick)), short_number(tick));
  }
  for (const double tick : axis_.ticks(5))
    guides += fmt::format(R"(<text class="x" x="{:.2f}%" y="100%" dy="15">{}</text>)", 100 * axis_.place(tick),
                          by_step_ ? short_number(tick) : format_duration(Seconds{tick}));
  if (chart.limit) {
    guides += fmt::format(
        R"(<line class="limit" x2="100%" y1="{0:.2f}%" y2="{0:.2f}%"/><text class="limit" x="100%" y="{0:.2f}%" dy="12">limit {1}</text>)",
        100 * (1 - values.place(*chart.limit)), short_number(*chart.limit));
  }
  for (const Mark& mark : marks_) {
    const auto x =
        by_step_ ? std::optional<double>{mark.index} : mark.time.transform([](Seconds time) { return time.count(); });
    if (x)
      guides += fmt::format(R"(<line class="mark {0}" x1="{1:.2f}%" x2="{1:.2f}%" y2="100%"><title>{2}</title></line>)",
                            class_of(mark), 100 * axis_.place(*x), html_text(mark.label));
  }
  std::string paths;
  std::string legend;
  for (const Line& line : chart.lines) {
    const std::string colour = fmt::format("c{}", line.colour % colour_count);
    paths += fmt::format(R"(<path class="{}" data-name="{}" data-points="{}" d="{}"/>)", colour, html_text(line.name),
                         points_data(line), path_of(line, values));
    if (chart.lines.size() > 1 || chart.compares) legend += legend_entry(colour, line.name);
  }
  return fmt::format(
      R"(<figure class="chart{0}" data-log="{1:d}" data-zero="{2:d}" data-limit="{3}"><figcaption><b>{4}</b><small>{5}</small>{6}</figcaption>)"
      R"(<svg class="plot" role="img" aria-label="{4}"><g class="guides">{7}</g><svg viewBox="0 0 1000 1000" preserveAspectRatio="none">{8}</svg></svg></figure>)",
      is_wide ? " wide" : "", values.is_log(), chart.starts_at_zero, number_data(chart.limit, 6),
      html_text(chart.title), values.is_log() ? "log scale" : "", legend, guides, paths);
}

std::string ChartPainter::marks_data() const {
  std::string list;
  for (const Mark& mark : marks_) {
    list += fmt::format(R"(<data class="{}" value="[{},{}]">{}</data>)", class_of(mark), number_data(mark.index, 15),
                        number_data(mark.time.transform([](Seconds time) { return time.count(); }), 8),
                        html_text(mark.label));
  }
  return list;
}

std::string timeline_figure(const RunView& run) {
  if (!run.began || run.until <= run.began) return "";
  const Seconds whole = *run.until - *run.began;
  std::string bars;
  std::set<std::string> shown;
  const auto bar = [&](const char* kind, Time from, Time to) {
    if (to < from || to < *run.began || from > *run.until) return;
    shown.insert(kind);
    bars += fmt::format(
        R"(<rect class="{0}" x="{1:.3f}%" width="{2:.3f}%" height="100%"><title>{0}{3}, from {4} in</title></rect>)",
        kind, 100 * ((from - *run.began) / whole), std::max(0.25, 100 * ((to - from) / whole)),
        to > from ? " for " + format_duration(to - from) : "", format_duration(from - *run.began));
  };
  for (std::size_t at = 0; at < run.attempts.size(); ++at) {
    const Attempt& attempt = run.attempts[at];
    const Time end = end_of_attempt(run.attempts, at, *run.until);
    if (attempt.requeued && at + 1 < run.attempts.size()) bar("queued", end, run.attempts[at + 1].started);
    const Time trains_from = attempt.first_reading ? attempt.first_reading->time : end;
    if (trains_from > attempt.started) bar("start-up", attempt.started, trains_from);
    if (trains_from < end) bar("training", trains_from, end);
    if (attempt.failure && attempt.last_reading) bar("stalled", attempt.last_reading->time, end);
  }
  for (const Pause& pause : run.observations.timing.pauses.longest)
    bar(pause.kind == PauseKind::save ? "saving" : (pause.kind == PauseKind::evaluation ? "evaluating" : "stalled"),
        pause.end - pause.length, pause.end);
  for (std::size_t at = 1; at < run.attempts.size(); ++at)
    bar("restart", run.attempts[at].started, run.attempts[at].started);
  std::string legend;
  for (const char* kind : {"start-up", "training", "saving", "evaluating", "stalled", "queued", "restart"})
    legend += shown.contains(kind) ? legend_entry(kind, kind) : "";
  return fmt::format(
      R"(<figure class="timeline"><svg role="img" aria-label="Timeline">{}</svg><figcaption>{}<small>{}</small></figcaption></figure>)",
      bars, legend, format_duration(whole));
}

}  // namespace trainsitter
