#include "present/prometheus.hpp"

#include <cmath>

#include "base/secrets.hpp"
#include "base/text.hpp"

namespace trainsitter {
namespace {

std::string metric_label(std::string_view name, std::string_view value) {
  std::string escaped;
  for (const char c : printable(mask_secrets(value), 200))
    escaped += c == '\\' || c == '"' ? std::string{'\\', c} : std::string{c};
  return fmt::format("{}=\"{}\"", name, escaped);
}

class Exposition {
 public:
  explicit Exposition(std::string_view run) : run_label_{metric_label("run", run)} {}

  // The samples that follow are of this metric.
  Exposition& metric(std::string_view name, std::string_view help) {
    name_ = fmt::format("trainsitter_{}", name);
    heading_ =
        fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, name.ends_with("_total") ? "counter" : "gauge");
    return *this;
  }

  void sample(std::optional<double> value, std::string_view labels = "") {
    if (!value) return;
    const std::string number =
        std::isnan(*value) ? "NaN" : (std::isinf(*value) ? (*value > 0 ? "+Inf" : "-Inf") : fmt::format("{}", *value));
    text_ += fmt::format("{}{}{{{}{}{}}} {}\n", std::exchange(heading_, {}), name_, run_label_,
                         labels.empty() ? "" : ",", labels, number);
  }

  void sample(std::optional<Seconds> value) {
    sample(value.transform([](Seconds time) { return time.count(); }));
  }

  std::string take() { return std::move(text_); }

 private:
  std::string run_label_;
  std::string name_;
  std::string heading_;
  std::string text_;
};

void add_progress(Exposition& page, const Verdict& verdict, bool is_running, Time now) {
  const Progress& progress = verdict.progress;
  const Position position = progress.position.value_or(Position{});
  page.metric("step", "The job's global step.").sample(position.step());
  page.metric("planned_steps", "The step at which the job will finish.").sample(position.total_steps);
  page.metric("epoch", "The job's epoch.").sample(position.epoch);
  page.metric("progress_ratio", "The share of the run that is done.")
      .sample(progress.percent().transform([](double percent) { return percent / 100; }));
  page.metric("loss", "The last training loss.").sample(progress.loss);
  page.metric("gradient_norm", "The last gradient norm.").sample(progress.grad_norm);
  page.metric("step_duration_seconds", "How long a step has taken of late.")
      .sample(position.is_step ? progress.step_time : std::nullopt);
  page.metric("remaining_seconds", "How much longer the run will take at that pace.").sample(progress.eta);
  if (!verdict.last_step_time) return;
  page.metric("last_step_timestamp_seconds", "When the last step was read.")
      .sample(unix_seconds(*verdict.last_step_time));
  if (is_running && !progress.finished)
    page.metric("last_step_age_seconds", "The time since the last step.")
        .sample(std::max(Seconds{0}, now - *verdict.last_step_time));
}

void add_health(Exposition& page, const Verdict& verdict) {
  page.metric("findings", "Findings that are open now.");
  for (std::size_t at = 0; !is_bottleneck(static_cast<FindingKind>(at)); ++at) {
    const auto kind = static_cast<FindingKind>(at);
    for (const Severity severity : {Severity::warning, Severity::critical}) {
      const auto is_such = [&](const Finding& one) {
        return one.kind == kind && one.severity == severity && !one.cleared;
      };
      page.sample(std::ranges::count_if(verdict.findings, is_such),
                  metric_label("kind", name_of(kind)) + "," + metric_label("severity", name_of(severity)));
    }
  }
  if (verdict.failure)
    page.metric("failure_info", "Why the job died.").sample(1, metric_label("cause", name_of(verdict.failure->cause)));
  if (const auto& run = verdict.run) {
    page.metric("run_state", "1 for the state that the run is in.");
    for (const std::string_view state : EnumNames<RunState>::names)
      page.sample(state == name_of(run->state) ? 1 : 0, metric_label("state", state));
    page.metric("restarts_total", "How often the job was started again.").sample(std::max(0, run->attempts - 1));
    if (run->account && std::isfinite(run->account->productive_share()))
      page.metric("productive_ratio", "The share of the run's time spent on steps that were kept.")
          .sample(run->account->productive_share());
  }
  if (const CheckpointReport* const good = verdict.checkpoints ? verdict.checkpoints->newest_good() : nullptr;
      good != nullptr && !good->counts_epochs)
    page.metric("checkpoint_step", "The step of the newest good checkpoint.").sample(good->step);
  if (verdict.energy)
    page.metric("energy_joules_total", "The energy that the run has drawn.").sample(verdict.energy->joules());
  page.metric("node_up", "1 if the node's sampler is reporting, and 0 if it has fallen silent.");
  for (const Node& node : verdict.nodes) {
    if (node.state != NodeState::ended)
      page.sample(node.state == NodeState::reporting ? 1 : 0, metric_label("node", node.name));
  }
}

void add_gpus(Exposition& page, const Verdict& verdict) {
  std::vector<std::pair<const Gpu*, std::string>> gpus;
  gpus.reserve(verdict.gpus.size());
  for (const Gpu& gpu : verdict.gpus) gpus.emplace_back(&gpu, metric_label("gpu", gpu.id()));
  for (const Node& node : verdict.nodes) {
    if (node.state != NodeState::reporting) continue;
    for (const Gpu& gpu : node.gpus)
      gpus.emplace_back(&gpu, metric_label("node", node.name) + "," + metric_label("gpu", gpu.id()));
  }
  const auto add = [&](std::string_view name, std::string_view help, auto reading, double unit = 1) {
    page.metric(name, help);
    for (const auto& [gpu, labels] : gpus)
      page.sample((gpu->*reading).transform([&](auto value) { return static_cast<double>(value) / unit; }), labels);
  };
  add("gpu_utilization_ratio", "The share of the time in which the GPU ran a kernel.", &Gpu::utilization_percent, 100);
  add("gpu_memory_used_bytes", "The GPU's memory that is in use.", &Gpu::memory_used_bytes);
  add("gpu_memory_capacity_bytes", "All of the GPU's memory.", &Gpu::memory_total_bytes);
  add("gpu_power_watts", "The GPU's power draw.", &Gpu::power_watts);
  add("gpu_temperature_celsius", "The GPU's temperature.", &Gpu::temperature_celsius);
  add("gpu_clock_hertz", "The GPU's clock.", &Gpu::clock_mhz, 1e-6);
}

}  // namespace

std::string prometheus_text(std::string_view run, const Verdict& verdict, Time now) {
  Exposition page{run};
  const bool is_running = !verdict.failure && (!verdict.run || verdict.run->state == RunState::running);
  add_progress(page, verdict, is_running, now);
  add_health(page, verdict);
  if (is_running) add_gpus(page, verdict);
  return page.take();
}

std::string name_for_metrics(const Path& path) {
  std::error_code ignored;
  const Path whole = std::filesystem::absolute(path, ignored).lexically_normal();
  return whole.has_filename() ? whole.filename() : whole.parent_path().filename();
}

}  // namespace trainsitter
