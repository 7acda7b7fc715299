#include "query/viewer.hpp"

#include "base/units.hpp"
#include "judge/why/diagnose.hpp"
#include "logs/gunzip.hpp"
#include "logs/line_splitter.hpp"
#include "query/observations.hpp"
#include "store/probe_files.hpp"
#include "store/run_folder.hpp"
#include "trace/trace_file.hpp"

namespace trainsitter {
namespace {

std::vector<std::string> last_lines_of(const Path& file) {
  constexpr std::size_t most = 60;
  std::string bytes(std::size_t{1} << 14, '\0');
  const auto status = file_status(file);
  const auto fd = status && S_ISREG(status->st_mode) ? open_file(file, O_RDONLY) : fail("");
  if (!fd || read_at(fd->get(), std::span{bytes}.first(2), 0).value_or("") == Gunzip::magic) return {};
  const auto from = static_cast<std::uint64_t>(std::max<off_t>(0, status->st_size - std::ssize(bytes)));
  std::vector<std::string> lines;
  LineSplitter splitter;
  const auto take = [&](std::string_view line) {
    // Of a bar that is drawn again and again, only the last.
    if (splitter.unfinished_redraws() && !lines.empty()) lines.pop_back();
    lines.emplace_back(line);
  };
  splitter.feed(read_at(fd->get(), bytes, from).value_or(""), take);
  splitter.finish(take);
  const std::size_t cut_off = from > 0 && lines.size() > 1 ? 1 : 0;
  lines.erase(lines.begin(), lines.end() - static_cast<std::ptrdiff_t>(std::min(most, lines.size() - cut_off)));
  for (std::string& line : lines) line = printable(line);
  return lines;
}

std::string latest_evidence_in(const Path& folder) {
  int number = 0;
  const auto file = [&](int which) { return folder / fmt::format("evidence-{}.txt", which); };
  while (is_present(file(number + 1))) ++number;
  constexpr std::size_t most_shown = 1 << 16;
  return read_file(file(number)).value_or("").substr(0, most_shown);
}

}  // namespace

Viewer::Viewer(const Path& path, bool is_run, AnalysisOptions options, bool follows) : path_{path}, follows_{follows} {
  options.times_pauses = !is_run;
  const auto on_source = [this](SourceAnalysis& source) { meet(source); };
  if (is_run) {
    run_.emplace(path, options, on_source);
  } else {
    logs_.emplace(path, options, on_source);
  }
}

void Viewer::meet(SourceAnalysis& source) {
  Source& own = *(sources_[&source] = std::make_unique<Source>(source));
  if (source.judge().pauses() != nullptr) listen_for_silences(source, own.silences);
}

Result<> Viewer::read(const ReadObserver& observer) {
  const bool is_first = !std::exchange(has_read_, true);
  if (run_) {
    if (auto done = run_->read(observer, follows_); !done) return done;
    const Time started = run_->record() ? run_->record()->started : Time{};
    if (!system_) system_.emplace(path_, started);
    if (!node_series_) node_series_.emplace(path_, started);
    system_->poll();
    nodes_ = node_series_->poll(observer);
    return {};
  }
  if (!follows_) return logs_->read_all(observer);
  if (is_first) {
    if (auto done = logs_->read_present(observer); !done) return done;
    logs_->go_live(steady_now());
  }
  logs_->poll(steady_now());
  return {};
}

void Viewer::fill_from_run(RunView& view) const {
  view.verdict = run_->verdict();
  view.machine = system_->curves();
  view.last_lines = last_lines_of(path_ / output_file);
  if (!run_->record()) return;
  const RunRecord& record = *run_->record();
  view.observations = observations_of(path_, record, system_->moments());
  view.observations.nodes = nodes_;
  add_stacks(path_, view.observations);
  view.attempts = record.attempts;
  view.began = record.started;
  view.until = record.started + view.verdict.run->duration.value_or(Seconds{0});
  for (const Action& action : run_->journal().actions) {
    if (!is_one_of(action.name, {"start", "end", "bottleneck"}))
      view.actions.push_back(fmt::format("{} {}", format_clock(action.time), action.message));
  }
}

void Viewer::fill_from_logs(RunView& view) {
  view.verdict = logs_->verdict_at(wall_now());
  const SourceAnalysis& lead = logs_->lead();
  const auto own = sources_.find(&lead);
  if (own == sources_.end()) return;
  view.observations = observations_of(path_, lead.judge(), own->second->silences);
  if (lead.holds_text()) view.last_lines = last_lines_of(lead.name());
  const std::vector<Point> points = view.curves.loss.points();
  if (points.empty() || !points.front().time || points.back().time <= points.front().time) return;
  const StepMark first{*points.front().time, *points.front().index};
  view.began = first.time - view.observations.timing.startup.total.value_or(Seconds{0});
  view.until = points.back().time;
  view.attempts = {
      {.started = *view.began, .first_reading = first, .last_reading = StepMark{*view.until, *points.back().index}}};
}

RunView Viewer::view(bool has_all_series) {
  RunView view{.name = printable(path_.native())};
  const SourceAnalysis& lead = run_ ? run_->lead() : logs_->lead();
  if (const auto own = sources_.find(&lead); own != sources_.end()) {
    view.curves = own->second->curves.curves(lead, has_all_series);
    view.earlier_trials = own->second->curves.earlier_trials(lead);
  }
  run_ ? fill_from_run(view) : fill_from_logs(view);
  view.diagnosis = diagnose(view.observations);
  return view;
}

RunView Viewer::full_view(const ReadObserver& observer) {
  RunView full = view();
  if (!run_) return full;
  full.stacks = latest_evidence_in(path_);
  const std::vector<Path> traces = trace_files_in(path_ / traces_folder);
  if (auto profile = traces.empty() ? fail("") : summarise_trace(traces.front(), false, observer))
    full.profile = std::move(*profile);
  return full;
}

std::vector<RunLine> run_lines_in(const Path& folder) {
  std::vector<RunLine> lines;
  for (const Path& run : is_run_folder(folder) ? std::vector{folder} : run_folders_below(folder)) {
    auto record = read_run_record(run);
    if (record) {
      lines.push_back({summary_of(run, *record), record->progress, record->energy, record->failure, record->started,
                       record->open_finding, std::nullopt, "", record->setup.hyperparameters});
    } else {
      lines.push_back({.run = {.folder = printable(run.native()), .state = RunState::lost},
                       .trouble = printable(record.error().message)});
    }
    lines.back().name =
        printable((run == folder ? real_path(run).filename() : run.lexically_relative(folder)).native());
  }
  return lines;
}

}  // namespace trainsitter
