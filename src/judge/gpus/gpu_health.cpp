#include "judge/gpus/gpu_health.hpp"

#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "judge/gpus/xids.hpp"

namespace trainsitter {
namespace {

constexpr std::string_view needs_repair =
    "Move the job to another GPU, and ask the machine's administrator to reset or replace this one.";
constexpr std::string_view worth_reporting = "The job can go on. Tell the machine's administrator if it recurs.";

// In the order of XidAction.
constexpr std::pair<Severity, std::string_view> answers_to_xids[] = {
    {Severity::info, "Nothing need be done for this one. Look at what came before it."},
    {Severity::info, "The GPU is most likely sound. If the job died of it, look at its code."},
    {Severity::warning, worth_reporting},
    {Severity::critical, "The job must be restarted, and the GPU can be used again."},
    {Severity::critical, needs_repair},
    {Severity::critical, "The machine needs a reboot. Tell its administrator."}};

}  // namespace

std::string_view slowdown_cause(Throttle throttle) {
  constexpr std::string_view words[] = {"by its power limit", "by heat", "by its power brake", "by its hardware"};
  return words[static_cast<std::size_t>(throttle)];
}

std::string slowdown_evidence(const Gpu& gpu) {
  std::string text = "the driver holds its clock down";
  if (gpu.clock_mhz) text += " to " + with_commas(std::llround(*gpu.clock_mhz));
  if (gpu.clock_mhz)
    text += gpu.max_clock_mhz ? fmt::format(" of {} MHz", with_commas(std::llround(*gpu.max_clock_mhz))) : " MHz";
  return gpu.temperature_celsius ? text + fmt::format(", at {:.0f} °C", *gpu.temperature_celsius) : text;
}

void GpuHealthDetector::judge(std::span<const Gpu> gpus, Time now, std::optional<std::int64_t> step) {
  now_ = now;
  step_ = step;
  for (const Gpu& gpu : gpus) {
    Watch& watch = watches_.try_emplace(gpu.uuid, book_).first->second;
    judge_presence(gpu, watch);
    for (const int xid : gpu.xids.value_or(std::vector<int>{})) judge_xid(gpu, watch, xid);
    judge_memory(gpu, watch);
    judge_slowdown(gpu, watch);
    if (gpu.is_stray) report_stray(gpu, watch);
  }
}

void GpuHealthDetector::raise(Incident& incident, const Gpu& gpu, Severity severity, std::string message,
                              std::string evidence, std::string_view advice, bool bars_gpu) {
  if (severity == Severity::critical) {
    bars_gpu |=
        std::ranges::any_of(faults_, [&](const GpuFault& fault) { return fault.uuid == gpu.uuid && fault.bars_gpu; });
    std::erase_if(faults_, [&](const GpuFault& fault) { return fault.uuid == gpu.uuid; });
    faults_.push_back({gpu.uuid, fmt::format("{}: {}", gpu.label(), evidence), now_, bars_gpu});
  }
  incident.raise({.kind = FindingKind::gpu_health,
                  .severity = severity,
                  .step = step_,
                  .message = fmt::format("{} {}.", gpu.label(), std::move(message)),
                  .evidence = fmt::format("{} ({})", std::move(evidence), gpu.uuid),
                  .advice = std::string{advice}});
}

void GpuHealthDetector::judge_presence(const Gpu& gpu, Watch& watch) {
  watch.needed_no_reset |= gpu.needs_reset == false;
  watch.silent_since = gpu.state == GpuState::not_answering ? watch.silent_since.value_or(now_) : std::optional<Time>{};
  if (gpu.state == GpuState::lost) {
    raise(watch.presence, gpu, Severity::critical, "is lost", "the driver can no longer reach it", needs_repair);
  } else if (watch.silent_since && now_ - *watch.silent_since > Seconds{20}) {
    raise(watch.presence, gpu, Severity::warning, "does not answer",
          "no reading for " + format_duration(now_ - *watch.silent_since), worth_reporting);
  } else if (gpu.needs_reset == true && watch.needed_no_reset) {
    raise(watch.presence, gpu, Severity::critical, "needs a reset", "the driver asks for one", needs_repair);
  } else if (gpu.state == GpuState::ok && watch.presence.is_open()) {
    watch.presence.clear("it answers again", Severity::info);
  }
}

void GpuHealthDetector::judge_xid(const Gpu& gpu, Watch& watch, int xid) {
  const auto [event, action] = meaning_of_xid(xid);
  const auto [severity, advice] = answers_to_xids[static_cast<std::size_t>(action)];
  if (action == XidAction::restart_job) watch.expects_ecc_error_until = now_ + Seconds{90};
  raise(watch.xids.try_emplace(xid, book_).first->second, gpu, severity, fmt::format("reported Xid {}", xid),
        fmt::format("Xid {}: {}", xid, event), advice, action != XidAction::restart_job);
}

void GpuHealthDetector::report_stray(const Gpu& gpu, Watch& watch) const {
  watch.stray.raise({.kind = FindingKind::wrong_gpu,
                     .severity = Severity::warning,
                     .step = step_,
                     .message = fmt::format("The job uses {}, which it was not given.", gpu.label()),
                     .evidence = fmt::format("the driver lists one of its processes there ({})", gpu.uuid),
                     .advice =
                         "Something in the job sets the GPUs anew. Leave out DeepSpeed's --num_gpus and --include, "
                         "set accelerate's gpu_ids to all, and do not set CUDA_VISIBLE_DEVICES in the script."});
}

void GpuHealthDetector::judge_memory(const Gpu& gpu, Watch& watch) {
  const auto errors = gpu.uncorrected_ecc_errors;
  const auto before = errors ? std::exchange(watch.ecc_errors, errors) : std::nullopt;
  if (before && errors > before) {
    if (now_ < std::exchange(watch.expects_ecc_error_until, {})) return;
    raise(watch.memory, gpu, Severity::critical, "has had an uncorrected memory error",
          fmt::format("its count of uncorrected ECC errors rose from {} to {}", *before, *errors), needs_repair);
  } else if (!watch.memory.is_open() && ((errors > 0U && !before) || gpu.remap_failed == true)) {
    raise(watch.memory, gpu, Severity::warning, "has faulty memory", gpu.unhealthy_because().value_or(""),
          needs_repair);
  }
}

void GpuHealthDetector::judge_slowdown(const Gpu& gpu, Watch& watch) {
  const auto throttle = gpu.slowdown();
  if (!throttle) {
    watch.slowed_since.reset();
    if (watch.slowdown.is_open() && now_ - watch.last_slowed > Seconds{300})
      watch.slowdown.clear("it is back to its speed", Severity::info);
    return;
  }
  watch.last_slowed = now_;
  watch.slowed_since = watch.slowed_since.value_or(now_);
  if (now_ - *watch.slowed_since < Seconds{10}) return;
  raise(watch.slowdown, gpu, Severity::warning, fmt::format("is slowed {}", slowdown_cause(*throttle)),
        slowdown_evidence(gpu),
        throttle == Throttle::thermal ? "Have its fans and airflow checked."
                                      : "Have its power supply and cables checked.");
}

void GpuHealthDetector::judge_driver(const std::optional<std::string>& trouble) {
  if (trouble) {
    driver_.raise({.kind = FindingKind::gpu_health,
                   .severity = Severity::warning,
                   .step = step_,
                   .message = "The GPUs can no longer be read.",
                   .evidence = *trouble,
                   .advice = "If the job stops too, the machine may need a reboot; see `dmesg` for an Xid."});
  } else if (driver_.is_open()) {
    driver_.clear("the driver answers again", Severity::info);
  }
}

void GpuHealthDetector::begin_attempt() {
  faults_.clear();
  const auto close = [](Incident& incident) {
    if (incident.is_open()) incident.clear("the job was restarted", Severity::warning);
  };
  for (auto& [uuid, watch] : watches_) {
    for (Incident* incident : {&watch.presence, &watch.memory, &watch.slowdown, &watch.stray}) close(*incident);
    for (auto& [xid, incident] : watch.xids) close(incident);
  }
}

}  // namespace trainsitter
