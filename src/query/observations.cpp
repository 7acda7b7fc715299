#include "query/observations.hpp"

#include <thread>

#include "host/machine.hpp"
#include "observe/run_observer.hpp"
#include "query/stored_run.hpp"
#include "store/node_files.hpp"
#include "store/stack_files.hpp"

namespace trainsitter {
namespace {

std::optional<Path> output_file_of(pid_t pid) {
  std::error_code ignored;
  const Path file = link_target(proc_path(pid, "fd/1"));
  return std::filesystem::is_regular_file(file, ignored) ? std::optional{file} : std::nullopt;
}

// A leak takes longer to show than the rest.
bool memory_keeps_rising(const std::vector<Moment>& moments) {
  const auto memory = [](const Moment& moment) { return moment[Gauge::private_memory_bytes].value_or(0); };
  return !moments.empty() && std::ranges::is_sorted(moments, {}, memory) &&
         memory(moments.back()) > memory(moments.front()) + (16 << 20);
}

}  // namespace

Observations observations_of(const Path& folder, const RunRecord& record, std::vector<Moment> moments) {
  Observations run{.subject = printable(folder.native()),
                   .moments = std::move(moments),
                   .surroundings = record.surroundings,
                   .timing = record.timing,
                   .progress = record.progress,
                   .is_live = state_now(record) == RunState::running,
                   .command = record.command,
                   .host = record.host};
  for (const Gpu& gpu : record.gpus) run.gpu_names.push_back(gpu.name);
  return run;
}

Observations observations_of(const Path& log, const SourceJudge& judge, const Silences& silences) {
  Observations run{
      .subject = printable(log.native()),
      .timing = {silences.startup(judge.pauses()->first_step_time()), silences.gaps(), judge.pauses()->times()},
      .progress = judge.progress()};
  std::ranges::copy_if(judge.book().all(), std::back_inserter(run.slowdowns),
                       [](const Finding& finding) { return finding.kind == FindingKind::slowdown; });
  return run;
}

void listen_for_silences(SourceAnalysis& source, Silences& silences) {
  source.interpreter().set_line_listener([&](std::string_view line, std::optional<Time> time) {
    if (time && source.judge().pauses()->has_begun()) silences.note_training();
    silences.take_line(line, time);
  });
}

Result<Observations> observe_stored_run(const Path& folder) {
  const auto record = read_run_record(folder);
  if (!record) return std::unexpected(record.error());
  Observations run = observations_of(folder, *record, SystemSeries{folder, record->started}.poll().moments());
  run.nodes = NodeSeries{folder, record->started}.poll();
  add_stacks(folder, run);
  return run;
}

void add_stacks(const Path& folder, Observations& run) {
  run.stacks = read_stack_samples(folder);
  add_stack_samples(folder, run.nodes);
}

bool lacks_fresh_stacks(const Observations& run) {
  const std::vector<StackRecording>& recordings = (run.nodes.empty() ? run.stacks : run.nodes[0].stacks).recordings;
  return run.is_live && (recordings.empty() || wall_now() - recordings.back().began > Seconds{20});
}

void sample_stacks_of(const Path& folder, const Observations& run) {
  const Path file = stack_samples_in(run.nodes.empty() ? folder : node_folder(folder, run.nodes[0].name));
  const auto written = [&] {
    const auto status = file_status(file);
    return status ? modified_time(*status) : Time{};
  };
  const Time before = written();
  if (!request_stack_samples(folder)) return;
  for (const Time until = steady_now() + Seconds{16}; written() == before && steady_now() < until;) {
    std::this_thread::sleep_for(std::chrono::milliseconds{100});
    if (state_now(read_run_record(folder).value_or(RunRecord{})) != RunState::running) break;
  }
}

Result<Observations> observe_log(const Path& path, AnalysisOptions options, const ReadObserver& observer) {
  options.times_pauses = true;
  std::map<const SourceAnalysis*, Silences> silences;
  LogSet logs{path, options, [&](SourceAnalysis& source) { listen_for_silences(source, silences[&source]); }};
  if (const auto read = logs.read_all(observer); !read) return std::unexpected(read.error());
  return observations_of(path, logs.lead().judge(), silences[&logs.lead()]);
}

Result<Observations> observe_process(pid_t pid, std::optional<Path> log, const AnalysisOptions& options) {
  const auto status = process_status(pid);
  if (!status || status->has_ended()) return fail("there is no process {}", pid);
  if (log && !is_present(*log)) return fail_system("open", log->native());
  if (!log) log = output_file_of(pid);
  RunObserver observer{{.sources = {.analysis = options, .logs = log}, .disk = ".", .samples_at_once = true},
                       steady_now()};
  observer.attach(ProcessTree::including(status->id));
  std::ignore = observer.read_past([](std::size_t) { return true; });
  SeriesWriter nowhere{{}, "", wall_now()};
  observer.go_live(nowhere, steady_now(), 1, steady_now());
  const auto sample_for = [&](Seconds duration) {
    for (const Time until = steady_now() + duration; steady_now() < until && !observer.has_ended();) {
      // Not a round number, so as not to keep time with the job's steps.
      std::this_thread::sleep_for(std::chrono::milliseconds{47});
      observer.glance(steady_now());
      observer.tick(steady_now());
    }
  };
  sample_for(Seconds{5.6});
  if (memory_keeps_rising(observer.observations(false).moments)) sample_for(Seconds{6});
  observer.finish_sampling(steady_now());
  Observations run = observer.observations(false);
  run.subject = fmt::format("process {}", pid);
  run.host = host_name();
  run.assumes_training = !run.progress.position;
  std::error_code ignored;
  const auto history = log && run.progress.position && std::filesystem::is_regular_file(*log, ignored)
                           ? observe_log(*log, options, [](std::size_t) { return true; })
                           : fail("");
  // The log's own stamps tell of the time before we came.
  if (history)
    run.timing = {history->timing.startup, history->timing.gaps,
                  history->timing.pauses.steps > 0 ? history->timing.pauses : run.timing.pauses};
  return run;
}

}  // namespace trainsitter
