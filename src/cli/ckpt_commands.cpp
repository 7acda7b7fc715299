#include "checkpoint/choice.hpp"
#include "checkpoint/file_names.hpp"
#include "checkpoint/pruner.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/progress_meter.hpp"
#include "present/checkpoint_report.hpp"

namespace trainsitter {
namespace {

Inspection inspection_for(const Settings& settings, ProgressMeter& meter) {
  return {settings.quick ? Depth::structure : Depth::contents, meter.observer()};
}

CheckpointIndex index_for(const Invocation& invocation) {
  return {invocation.arguments.at(0), {.min_bytes = invocation.settings.checkpoints.min_bytes}};
}

Status status_of(const CheckpointReport& checkpoint) {
  if (checkpoint.state == CheckpointState::corrupt) return Status::critical;
  return checkpoint.state == CheckpointState::incomplete ? Status::warning : Status::ok;
}

}  // namespace

CommandResult ckpt_verify_command(const Invocation& invocation) {
  CheckpointIndex index = index_for(invocation);
  if (const auto scanned = index.scan_and_settle(); !scanned) return std::unexpected(scanned.error());
  if (!is_folder(index.path()) && !is_state_file(index.path().filename().native()) &&
      !is_shard_index(index.path().native()) && !parse_checkpoint_name(index.path().filename().native(), false)) {
    return fail("{} is not named like a checkpoint: .pt, .pth, .ckpt, .safetensors, .bin, .keras, .h5 and the like",
                index.path().native());
  }
  const std::vector<CheckpointPlace> places = index.places();
  if (places.empty()) return fail("there is no checkpoint in {}", index.path().native());
  {
    std::uint64_t bytes = 0;
    for (const CheckpointPlace place : places) bytes += index.at(place).bytes();
    ProgressMeter meter{"verifying", bytes};
    for (const CheckpointPlace place : places) index.verify(place, inspection_for(invocation.settings, meter));
  }
  const std::vector<CheckpointReport> reports = reports_of(index, places);
  print(invocation.settings.json ? checkpoints_json(reports)
                                 : checkpoints_text(reports, Style::for_descriptor(STDOUT_FILENO)));
  return static_cast<int>(status_of(std::ranges::max(reports, {}, status_of)));
}

CommandResult ckpt_latest_command(const Invocation& invocation) {
  const Settings& settings = invocation.settings;
  CheckpointIndex index = index_for(invocation);
  if (const auto scanned = index.scan_and_settle(); !scanned) return std::unexpected(scanned.error());
  const auto in_bounds = [&](const CheckpointReport& c) {
    return !settings.before || (c.step && *c.step < *settings.before);
  };
  const auto place = [&] {
    ProgressMeter meter{"verifying", 0};
    return choose_checkpoint(index, inspection_for(settings, meter), in_bounds);
  }();
  const auto chosen = place ? std::optional{index.report(*place)} : std::nullopt;

  for (const CheckpointPlace at : place ? index.places_in(place->series) : index.places()) {
    if (place && at.at <= place->at) continue;
    const CheckpointReport other = index.report(at);
    const char* const why_not = place ? "it is an earlier run's, by its time" : "it is not what a job resumes from";
    if (in_bounds(other))
      print_remark(fmt::format("passed over {}: {}", other.path, other.good ? why_not : other.reason));
  }
  if (!chosen) print_remark(fmt::format("there is no good checkpoint in {}", index.path().native()));
  print(settings.json ? latest_json(chosen) : (chosen ? chosen->path + "\n" : ""));
  return static_cast<int>(chosen ? Status::ok : Status::critical);
}

CommandResult ckpt_prune_command(const Invocation& invocation) {
  const Settings& settings = invocation.settings;
  CheckpointIndex index = index_for(invocation);
  if (is_present(index.path()) && is_one_checkpoint(index.path()))
    return fail("{} is one checkpoint; give the folder that holds them", index.path().native());
  const Fd lock = settings.yes ? lock_checkpoints(index.path()) : Fd{};
  if (const auto scanned = index.scan_and_settle(); !scanned) return std::unexpected(scanned.error());
  const PruneResult result = [&] {
    ProgressMeter meter{"verifying", 0};
    return prune(index, {settings.checkpoints.rules, {}, [&] { return settings.yes; }},
                 inspection_for(settings, meter));
  }();
  print(settings.json ? prune_json(result.decisions)
                      : prune_text(result.decisions, settings.yes, Style::for_descriptor(STDOUT_FILENO)));
  for (const std::string& trouble : result.troubles) print_remark(trouble);
  return static_cast<int>(result.troubles.empty() ? Status::ok : Status::warning);
}

}  // namespace trainsitter
