#include "observe/profile_follower.hpp"

#include <cmath>

#include "base/units.hpp"
#include "host/priority.hpp"
#include "host/process.hpp"
#include "judge/why/trace_rules.hpp"
#include "trace/trace_file.hpp"

namespace trainsitter {
namespace {

// Each is a mean over the trace's steps.
void write_profile(SeriesWriter& writer, const TraceSummary& trace, std::int64_t step, Time now) {
  std::vector<std::pair<std::string, double>> named;
  const auto add = [&](std::string_view name, double amount) {
    named.emplace_back(fmt::format("system/profile/{}", name), trace.per_step(amount));
  };
  add("step_ms", trace.duration().count() / 1000);
  add("loader_ms", trace.loader.count() / 1000);
  if (trace.flops) add("flops", trace.flops->total());
  const auto add_largest = [&](std::string_view group, const auto& amount_of) {
    constexpr std::size_t most = 15;
    std::vector<OperatorRow> rows = trace.operators;
    std::ranges::stable_sort(rows, std::greater{}, amount_of);
    for (const OperatorRow& row : std::span{rows}.first(std::min(most, rows.size()))) {
      if (amount_of(row) > 0) add(fmt::format("{}/{}", group, printable(row.name, 100)), amount_of(row));
    }
  };
  add_largest("self_cpu_ms", [](const OperatorRow& row) { return row.self.count() / 1000; });
  add_largest("self_gpu_ms", [](const OperatorRow& row) { return row.gpu_self.count() / 1000; });
  add_largest("self_cpu_bytes", [](const OperatorRow& row) { return static_cast<double>(row.cpu_self_bytes); });
  add_largest("self_gpu_bytes", [](const OperatorRow& row) { return static_cast<double>(row.gpu_self_bytes); });
  writer.write_named(now, step, named);
}

}  // namespace

ProfileFollower::ProfileFollower(Path folder, ProfileOptions options, std::optional<ProfileSchedule> schedule)
    : folder_{std::move(folder)}, options_{options}, schedule_{schedule}, has_probe_{has_probe(folder_)} {
  // A watcher before us has seen to these.
  while (next_trace()) {
  }
}

void ProfileFollower::take_parameters(SeriesWriter& writer, Time now) {
  const auto status = has_probe_ ? read_probe_status(folder_) : std::nullopt;
  if (!status) return;
  if (status->parameters != parameters())
    writer.write_scalars(now, status->steps, {{{"system/parameters", static_cast<double>(status->parameters)}}});
  status_ = status;
}

void ProfileFollower::note_epoch(double epoch) {
  if (!schedule_ || !schedule_->counts_epochs) return;
  const double round = std::floor(epoch / static_cast<double>(schedule_->every));
  if (std::exchange(round_of_epochs_, round) != round) std::ignore = request_profile(folder_, options_);
}

// The first file of each folder, since the ranks are alike.
std::optional<Path> ProfileFollower::next_trace() {
  for (const auto& entry : list_folder_or_nothing(folder_ / traces_folder)) {
    if (seen_.contains(entry.path())) continue;
    const std::vector<Path> files = trace_files_in(entry.path());
    if (files.empty()) continue;
    seen_.insert(entry.path());
    return files.front();
  }
  return std::nullopt;
}

std::optional<std::string> ProfileFollower::tend_traces(SeriesWriter& writer, Time now) {
  std::optional<std::string> news;
  if (reading_.valid()) {
    if (reading_.wait_for(Seconds{0}) != std::future_status::ready) return news;
    const auto trace = reading_.get();
    if (!trace) return trace.error().message;
    const Path folder = Path{trace->path}.parent_path();
    const std::string name = folder.filename();
    const auto words = split(name, '-');
    write_profile(writer, *trace, words.size() > 1 ? parse_integer(words[1]).value_or(0) : 0, now);
    const TraceVerdict verdict = judge_traces({&*trace, 1});
    news = fmt::format("profiled in {}: {}", folder.native(),
                       verdict.findings.empty() ? "no bottleneck found" : verdict.findings[0].finding.message);
  }
  if (const auto file = next_trace()) {
    reading_ = std::async(std::launch::async, [this, path = *file] {
      work_in_the_background();
      return summarise_trace(path, false, [this](std::size_t) { return !gives_up_; });
    });
  }
  return news;
}

}  // namespace trainsitter
