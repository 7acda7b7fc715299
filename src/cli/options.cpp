#include "cli/options.hpp"

#include "base/units.hpp"
#include "cli/values.hpp"
#include "judge/failure/signature_file.hpp"
#include "logs/pattern_reader.hpp"

namespace trainsitter {
namespace {

using Text = std::string_view;
using enum Option::Scope;

template <typename Target, typename Value>
Result<> set(Target& target, const Result<Value>& value) {
  if (!value) return std::unexpected(value.error());
  target = static_cast<Target>(*value);
  return {};
}

Result<std::string> as_pattern(Text text) {
  if (const auto valid = validate_pattern(std::string{text}); !valid) return std::unexpected(valid.error());
  return std::string{text};
}

Result<std::vector<Webhook>> as_webhooks(Text text) {
  std::vector<Webhook> webhooks;
  for (const Text word : split_at_spaces(text)) {
    const auto webhook = parse_webhook(word);
    if (!webhook) return std::unexpected(webhook.error());
    webhooks.push_back(*webhook);
  }
  return webhooks;
}

Result<std::string> as_url(Text text) {
  if (!text.starts_with("http://") && !text.starts_with("https://"))
    return fail("a URL must begin with http:// or https://");
  return std::string{text};
}

Result<std::set<FindingKind>> as_kinds(Text text) {
  std::set<FindingKind> kinds;
  for (const Text list : split_at_spaces(text)) {
    for (const Text name : split(list, ',')) {
      const auto kind = from_name<FindingKind>(name);
      if (kind ? is_bottleneck(*kind) : !name.empty())
        return fail("'{}' is not a kind of finding, such as non_finite, divergence or hang", printable(name));
      if (kind) kinds.insert(*kind);
    }
  }
  return kinds;
}

Result<Cause> as_cause(Text name) {
  // A rise in the loss is the one finding that we restart after.
  const auto cause = name == "divergence" ? Cause::finding : from_name<Cause>(name);
  if (!cause) return fail("'{}' is not a cause, such as gpu_oom, host_oom, non_finite or user_code", printable(name));
  if (cause == Cause::preempted || cause == Cause::not_resuming) return fail("a job is never restarted after {}", name);
  return *cause;
}

Result<std::set<Cause>> as_causes(Text text) {
  std::set<Cause> causes;
  for (const Text list : split_at_spaces(text)) {
    for (const Text name : split(list, ',')) {
      if (name.empty()) continue;
      const auto cause = as_cause(name);
      if (!cause) return std::unexpected(cause.error());
      causes.insert(*cause);
    }
  }
  return causes;
}

// One "CAUSE=WORDS" to a line.
Result<std::vector<RetryWords>> as_retry_words(Text text) {
  std::vector<RetryWords> all;
  for (const Text line : split(trim(text), '\n')) {
    const std::size_t equals = line.find('=');
    if (equals == Text::npos || trim(line).starts_with('-'))
      return fail("'{}' is not CAUSE=WORDS, such as 'gpu_oom=--batch-size 16'", printable(line));
    const auto cause = as_cause(trim(line.substr(0, equals)));
    const auto words = split_arguments(line.substr(equals + 1));
    if (!cause || !words) return std::unexpected(cause ? words.error() : cause.error());
    if (words->empty())
      return fail("there are no words after '{}'; to restart without any, use --restart-on", printable(line));
    all.push_back({*cause, *words});
  }
  return all;
}

// With no value, there is no end to it.
Result<Seconds> as_wait(Text text) {
  const auto is_on = as_switch(text);
  if (is_on && !is_digit(text[0])) return Seconds{*is_on ? 1e9 : 0};
  return parse_duration(text);
}

Result<Seconds> as_burn_time(Text text) {
  return !text.empty() && !is_digit(text[0]) && as_switch(text).value_or(false) ? Seconds{60}
                                                                                : as_positive_duration(text);
}

Result<CopySize> as_copy_size(Text text) {
  if (text.ends_with('%')) {
    const auto percent = as_percent(text);
    if (!percent || *percent <= 0 || *percent > 95) return fail("a share of memory must be over 0% and at most 95%");
    return CopySize{.percent = *percent};
  }
  const auto bytes = parse_bytes(text);
  if (!bytes) return std::unexpected(bytes.error());
  if (*bytes == 0) return fail("it must be at least 1 byte");
  return CopySize{.bytes = *bytes};
}

// "500", "500steps" or "2epochs"
Result<ProfileSchedule> as_schedule(Text text) {
  const Text number{text.begin(), std::ranges::find_if(text, is_letter)};
  const Text unit = trim(text.substr(number.size()));
  const auto count = as_count(number, 1);
  if (!count || !is_one_of(unit, {"", "step", "steps", "epoch", "epochs"}))
    return fail("'{}' is not a schedule, such as 500 or 2epochs", printable(text));
  return ProfileSchedule{*count, unit.starts_with('e')};
}

Result<ExportFormat> as_format(Text text) {
  const auto format = from_name<ExportFormat>(text);
  if (!format) return fail("'{}' is not csv, jsonl, tensorboard or prometheus", printable(text));
  return *format;
}

Result<WaitEvent> as_awaited(Text text) {
  const auto event = from_name<WaitEvent>(text);
  if (!event || event == WaitEvent::timeout)
    return fail("'{}' is not warning, critical or checkpoint", printable(text));
  return *event;
}

Result<RunOrder> as_order(Text text) {
  const auto order = from_name<RunOrder>(text);
  if (!order) return fail("'{}' is not name, started, duration or goal", printable(text));
  return *order;
}

// clang-format off
constexpr Option options[] = {
  {"json", "", "Print JSON",
   [](Settings& s, Text v) { return set(s.json, as_switch(v)); }, flag_only},
  {"quiet", "", "Add nothing to the job's own output",
   [](Settings& s, Text v) { return set(s.quiet, as_switch(v)); }, anywhere, 'q'},

  {"verbose", "", "Say more: each GPU considered, or each round",
   [](Settings& s, Text v) { return set(s.verbose, as_switch(v)); }, flag_only, 'v'},

  {"gpus", "N", "Pick N idle GPUs for the job, and reserve them while it runs",
   [](Settings& s, Text v) { return set(s.pick.count, as_count(v, 1, most_gpus_picked)); }},
  {"min-free", "SIZE", "Only GPUs with this much free memory, idle or not",
   [](Settings& s, Text v) { return set(s.pick.min_free_bytes, parse_bytes(v)); }},
  {"wait", "", "Wait for GPUs to come free; --wait=2h sets a limit",
   [](Settings& s, Text v) { return set(s.pick.wait, as_wait(v)); }},
  {"allow-cpu", "", "Succeed on a machine without GPUs",
   [](Settings& s, Text v) { return set(s.pick.allow_cpu, as_switch(v)); }},
  {"no-reserve", "", "Neither take leases nor heed them",
   [](Settings& s, Text v) { return set(s.pick.no_reserve, as_switch(v)); }},
  {"lease-dir", "FOLDER", "Where leases are kept (default: /tmp/trainsitter-leases)",
   [](Settings& s, Text v) { return set(s.pick.lease_folder, as_text(v)); }},

  {"burn", "", "Also load the idle GPUs and check their results; --burn 10m says for how long (default: 60s)",
   [](Settings& s, Text v) { return set(s.burn, as_burn_time(v)); }, flag_only},
  {"size", "SIZE", "Of each copy: 1GiB, or up to 95% of the GPU's memory (default: 256MiB)",
   [](Settings& s, Text v) { return set(s.bandwidth.size, as_copy_size(v)); }, flag_only},
  {"rounds", "N", "Measured copies each way (default: 5)",
   [](Settings& s, Text v) { return set(s.bandwidth.rounds, as_count(v, 1, 10'000)); }, flag_only},
  {"pageable", "", "Also with ordinary memory",
   [](Settings& s, Text v) { return set(s.bandwidth.pageable, as_switch(v)); }, flag_only},
  {"bidirectional", "", "Also in both directions at once",
   [](Settings& s, Text v) { return set(s.bandwidth.both_ways, as_switch(v)); }, flag_only},
  {"all-at-once", "", "Also on all GPUs at once",
   [](Settings& s, Text v) { return set(s.bandwidth.all_at_once, as_switch(v)); }, flag_only},
  {"peers", "", "Also between each pair of GPUs",
   [](Settings& s, Text v) { return set(s.bandwidth.peers, as_switch(v)); }, flag_only},
  {"include-busy", "", "Also measure GPUs that are in use, which slows their jobs",
   [](Settings& s, Text v) { return set(s.bandwidth.busy_too, as_switch(v)); }, flag_only},

  {"output", "PATH", "Where to write; - is stdout",
   [](Settings& s, Text v) { return set(s.output, as_text(v)); }, flag_only, 'o'},
  {"format", "FORMAT", "csv, jsonl, tensorboard or prometheus (default: csv)",
   [](Settings& s, Text v) { return set(s.format, as_format(v)); }, flag_only},
  {"system", "", "A run's series on the machine, and not the job's own",
   [](Settings& s, Text v) { return set(s.system, as_switch(v)); }, flag_only},

  {"dir", "FOLDER", "Where run folders go (default: runs)",
   [](Settings& s, Text v) { return set(s.dir, as_text(v)); }},
  {"name", "NAME", "The run's name (default: the script's)",
   [](Settings& s, Text v) { return set(s.name, as_file_name(v)); }},
  {"metrics", "PATH", "Read the steps from this file or folder, which the job writes",
   [](Settings& s, Text v) { return set(s.metrics, as_text(v)); }},
  {"force", "", "Start even if the same run seems to be live",
   [](Settings& s, Text v) { return set(s.force, as_switch(v)); }, flag_only},
  {"detach", "", "Print the run's name and return; the run outlives this terminal",
   [](Settings& s, Text v) { return set(s.detach, as_switch(v)); }, flag_only, 'd'},

  {"follow", "", "Go on printing until the run ends",
   [](Settings& s, Text v) { return set(s.follow, as_switch(v)); }, flag_only, 'f'},
  {"lines", "N", "Only the last N lines",
   [](Settings& s, Text v) { return set(s.lines, as_count(v, 0)); }, flag_only, 'n'},
  {"until", "EVENT", "Return early at a warning, a critical finding or a new checkpoint",
   [](Settings& s, Text v) { return set(s.until, as_awaited(v)); }, flag_only},
  {"timeout", "DURATION", "Return after this long, with status 124",
   [](Settings& s, Text v) { return set(s.timeout, parse_duration(v)); }, flag_only},
  {"sort", "KEY", "name, started, duration, or goal with the best first (default: name)",
   [](Settings& s, Text v) { return set(s.order, as_order(v)); }, flag_only},
  {"filter", "WORD", "Only runs with this state, cause, part of a name, or NAME=VALUE; may be repeated",
   [](Settings& s, Text v) { return set(s.filter, as_text(v)); }, flag_only, '\0', true},

  {"probe", "", "Also check a PyTorch job's tensors for silent errors",
   [](Settings& s, Text v) { return set(s.probe, as_switch(v)); }},
  {"no-probe", "", "Watch the job from outside only",
   [](Settings& s, Text v) { return set(s.no_probe, as_switch(v)); }},
  {"profile-every", "N", "Take a trace every N steps, or as in 2epochs",
   [](Settings& s, Text v) { return set(s.profile_schedule, as_schedule(v)); }},
  {"profile-steps", "N", "How many steps a trace has (default: 3)",
   [](Settings& s, Text v) { return set(s.profile.steps, as_count(v, 1, 1000)); }},
  {"stacks", "", "Trace Python's calls too",
   [](Settings& s, Text v) { return set(s.profile.stacks, as_switch(v)); }},
  {"by-shape", "", "List operators apart by the shapes of their inputs",
   [](Settings& s, Text v) { return set(s.by_shape, as_switch(v)); }, flag_only},
  {"rows", "N", "Of each table (default: 8)",
   [](Settings& s, Text v) { return set(s.rows, as_count(v, 0)); }, flag_only},

  {"pid", "N", "The job's process; its descendants count too",
   [](Settings& s, Text v) { return set(s.pid, as_count(v, 1, 1 << 30)); }, flag_only},
  {"interval", "DURATION", "Time between status blocks (default: 60s)",
   [](Settings& s, Text v) { return set(s.interval, as_positive_duration(v)); }},
  {"check-once", "", "Give one verdict and exit, as `check` does",
   [](Settings& s, Text v) { return set(s.check_once, as_switch(v)); }, flag_only},

  {"checkpoints", "FOLDER", "Verify the job's checkpoints there; it need not exist yet",
   [](Settings& s, Text v) { return set(s.checkpoints.folder, as_text(v)); }},
  {"mirror", "DEST", "Copy the run and its checkpoints to a folder or an rclone remote, and go on from there",
   [](Settings& s, Text v) { return set(s.mirror, as_text(v)); }},
  {"min-size", "SIZE", "A smaller checkpoint is incomplete",
   [](Settings& s, Text v) { return set(s.checkpoints.min_bytes, parse_bytes(v)); }},
  {"keep", "N", "How many of the newest good checkpoints pruning keeps (default: 15)",
   [](Settings& s, Text v) { return set(s.checkpoints.rules.keep, as_count(v, 1)); }},
  {"keep-every", "STEPS", "Pruning keeps every multiple of this (default: 10000; 0 for none)",
   [](Settings& s, Text v) { return set(s.checkpoints.rules.keep_every, as_count(v, 0)); }},
  {"auto-cleanup", "", "Prune when the next two checkpoints would not fit",
   [](Settings& s, Text v) { return set(s.checkpoints.auto_cleanup, as_switch(v)); }},
  {"cleanup-at", "PERCENT", "With --auto-cleanup, also prune when the disk is fuller than this",
   [](Settings& s, Text v) { return set(s.checkpoints.cleanup_percent, as_percent(v)); }},
  {"quick", "", "Read only the structure, not checksums or weights",
   [](Settings& s, Text v) { return set(s.quick, as_switch(v)); }, flag_only},
  {"before", "STEP", "Only checkpoints with a lower step",
   [](Settings& s, Text v) { return set(s.before, as_count(v, 0)); }, flag_only},
  {"yes", "", "Delete, and not only show the plan",
   [](Settings& s, Text v) { return set(s.yes, as_switch(v)); }, flag_only, 'y'},

  {"auto-restart", "", "Restart after a hang, or a failure that a restart can help",
   [](Settings& s, Text v) { return set(s.recovery.auto_restart, as_switch(v)); }},
  {"max-restarts", "N", "Give up after this many (default: only after 3 without progress)",
   [](Settings& s, Text v) { return set(s.recovery.max_restarts, as_count(v, 0)); }},
  {"resume-args", "WORDS", "Added to the command when there is a checkpoint: '--resume {checkpoint}'",
   [](Settings& s, Text v) { return set(s.recovery.resume_words, split_arguments(v)); }},
  {"resume-from", "PATH", "Give the first attempt this checkpoint, or the newest in this folder",
   [](Settings& s, Text v) { return set(s.resume_from, as_text(v)); }, flag_only},
  {"fresh", "", "Give the first attempt no checkpoint",
   [](Settings& s, Text v) { return set(s.fresh, as_switch(v)); }, flag_only},
  {"save-every", "DURATION", "Have Trainer or Lightning save this often; old ones go if the disk fills",
   [](Settings& s, Text v) { return set(s.recovery.save_every, as_positive_duration(v)); }},
  {"grace", "DURATION", "How long a SIGTERM may wait for a save (default: 25s)",
   [](Settings& s, Text v) { return set(s.recovery.grace, parse_duration(v)); }},
  {"restart-on", "CAUSES", "Restart after these causes too: gpu_oom,user_code",
   [](Settings& s, Text v) { return set(s.recovery.restart_on, as_causes(v)); }, anywhere, '\0', true},
  {"retry-args", "CAUSE=WORDS", "Restart after that cause with these words added: 'gpu_oom=--batch-size 16'",
   [](Settings& s, Text v) { return set(s.recovery.retry_words, as_retry_words(v)); }, anywhere, '\0', true},
  {"restart-command", "COMMAND", "How to start the job again; it must stay in the foreground",
   [](Settings& s, Text v) { return set(s.restart_command, as_text(v)); }},
  {"stop-on", "KINDS", "Stop the job on these findings: non_finite,divergence",
   [](Settings& s, Text v) { return set(s.recovery.stop_on, as_kinds(v)); }, anywhere, '\0', true},
  {"requeue", "", "Under Slurm, save and queue again at the time limit, and go on with the same run",
   [](Settings& s, Text v) { return set(s.recovery.requeue, as_switch(v)); }},
  {"after-checkpoint", "", "Wait for the run's next good checkpoint",
   [](Settings& s, Text v) { return set(s.after_checkpoint, as_switch(v)); }, flag_only},

  {"webhook", "URL", "Send alerts there, as Slack, Discord, ntfy or plain JSON; may be repeated",
   [](Settings& s, Text v) { return set(s.alerts.webhooks, as_webhooks(v)); }, anywhere, '\0', true},
  {"alert-command", "COMMAND", "Run this for each alert, with JSON on its stdin",
   [](Settings& s, Text v) { return set(s.alerts.command, as_text(v)); }},
  {"heartbeat", "URL", "Fetch this every 30 s while steps advance",
   [](Settings& s, Text v) { return set(s.alerts.heartbeat, as_url(v)); }},

  {"listen", "ADDRESS", "Serve metrics for Prometheus at a port on loopback, or at HOST:PORT",
   [](Settings& s, Text v) { return set(s.listen, parse_listen_address(v)); }},

  {"loss", "NAME", "The field to take as the training loss",
   [](Settings& s, Text v) { return set(s.analysis.read.loss, as_text(v)); }, judging},
  {"goal", "NAME", "The series that the run is for; NAME:min or NAME:max says which way is better",
   [](Settings& s, Text v) { return set(s.analysis.read.goal, as_text(v)); }, judging},
  {"pattern", "REGEX", "Read lines by this pattern, with named groups such as step and loss",
   [](Settings& s, Text v) { return set(s.analysis.read.pattern, as_pattern(v)); }, judging},
  {"total-steps", "N", "The run's length, if its log does not say",
   [](Settings& s, Text v) { return set(s.analysis.read.total_steps, as_count(v, 1)); }, judging},

  {"spike-factor", "X", "A spike is X times the mean of the last readings",
   [](Settings& s, Text v) { return set(s.analysis.limits.spike_factor, as_number_over(v, 1)); }, judging},
  {"spike-window", "N", "How many readings that mean is of (default: 20)",
   [](Settings& s, Text v) { return set(s.analysis.limits.spike_window, as_count(v, 1, 128)); }, judging},
  {"grad-norm-warning", "X", "Warn of a gradient norm over X",
   [](Settings& s, Text v) { return set(s.analysis.limits.grad_norm_warning, as_number_over(v, 0)); }, judging},
  {"grad-norm-critical", "X", "A gradient norm over X is critical",
   [](Settings& s, Text v) { return set(s.analysis.limits.grad_norm_critical, as_number_over(v, 0)); }, judging},
  {"stall-timeout", "DURATION", "Warn after this long without a step",
   [](Settings& s, Text v) { return set(s.analysis.limits.stall_timeout, as_positive_duration(v)); }, judging},
  {"hang-timeout", "DURATION", "A live job hangs after this long without a step",
   [](Settings& s, Text v) { return set(s.analysis.limits.hang_timeout, as_positive_duration(v)); }, judging},
  {"disk-warning", "PERCENT", "Warn of a disk fuller than this (default: 85)",
   [](Settings& s, Text v) { return set(s.analysis.limits.disk_warning_percent, as_percent(v)); }, judging},
  {"disk-critical", "PERCENT", "A disk fuller than this is critical (default: 92)",
   [](Settings& s, Text v) { return set(s.analysis.limits.disk_critical_percent, as_percent(v)); }, judging},
  {"signature", "TOML", "Lines that tell of a failure or a finding",
   [](Settings& s, Text v) { return set(s.analysis.limits.signatures, parse_signatures(v)); }, file_only},
};
// clang-format on

}  // namespace

std::span<const Option> all_options() { return options; }

const Option* find_option(std::string_view name) {
  const auto* const found = std::ranges::find(options, name, &Option::name);
  return found == std::end(options) ? nullptr : found;
}

Result<Settings> settings_from(const SettingValues& values) {
  Settings settings;
  for (const auto& [name, value] : values) {
    const Option* const option = find_option(name);
    if (option == nullptr) continue;  // A run folder may have one from a later version.
    if (const auto applied = option->apply(settings, value); !applied)
      return fail("--{}: {}", name, applied.error().message);
  }
  return settings;
}

SettingValues judging_values(const SettingValues& values) {
  SettingValues kept = values;
  std::erase_if(kept, [](const auto& entry) {
    const Option* const option = find_option(entry.first);
    return option == nullptr || (option->scope != judging && option->scope != file_only);
  });
  return kept;
}

}  // namespace trainsitter
