#include "store/run_record.hpp"

#include "model/diagnosis_json.hpp"
#include "model/gpu_json.hpp"
#include "model/json_fields.hpp"
#include "model/node_json.hpp"
#include "model/version.hpp"
#include "store/run_folder.hpp"

namespace trainsitter {

void list_fields(CheckpointReport& checkpoint, auto field) {
  field("path", checkpoint.path);
  field("step", checkpoint.step);
  field("state", checkpoint.state);
  field("reason", checkpoint.reason);
  field("good", checkpoint.good);
  field("being_written", checkpoint.being_written);
  field("bytes", checkpoint.bytes);
  field("written", checkpoint.written);
}

void list_fields(CheckpointSurvey& survey, auto field) {
  field("folder", survey.folder);
  field("count", survey.count);
  field("bytes", survey.bytes);
  field("newest", survey.current);
}

void list_fields(SlurmIdentity& slurm, auto field) {
  field("job", slurm.job);
  field("task", slurm.task);
  field("restart_count", slurm.restart_count);
}

namespace {

Json stored(const RecordedProcess& process) { return {{"pid", process.pid}, {"start_ticks", process.start_ticks}}; }

RecordedProcess process_from(const Json& json) {
  return {member_as<int>(json, "pid").value_or(0), member_as<std::uint64_t>(json, "start_ticks").value_or(0)};
}

Json stored(const std::optional<StepMark>& mark) {
  return mark ? Json{{"time", json_of(mark->time)}, {"index", mark->index}} : Json{};
}

std::optional<StepMark> mark_from(const Json& json) {
  const auto time = member_as<Time>(json, "time");
  const auto index = member_as<std::int64_t>(json, "index");
  return time && index >= 0 ? std::optional{StepMark{*time, *index}} : std::nullopt;
}

Json stored(const Attempt& attempt) {
  return {{"started", json_of(attempt.started)},
          {"pid", attempt.pid},
          {"ended", json_of(attempt.ended)},
          {"exit_status", json_of(attempt.exit_status)},
          {"failure", json_of(attempt.failure)},
          {"first_reading", stored(attempt.first_reading)},
          {"last_reading", stored(attempt.last_reading)},
          {"resumed_from", json_of(attempt.resumed_from)},
          {"requeued", attempt.requeued}};
}

Attempt attempt_from(const Json& json) {
  return {.started = member_as<Time>(json, "started").value_or(Time{}),
          .pid = member_as<int>(json, "pid").value_or(0),
          .ended = member_as<Time>(json, "ended"),
          .exit_status = member_as<int>(json, "exit_status"),
          .failure = failure_from(member(json, "failure")),
          .first_reading = mark_from(member(json, "first_reading")),
          .last_reading = mark_from(member(json, "last_reading")),
          .resumed_from = member_as<std::int64_t>(json, "resumed_from"),
          .requeued = member_as<bool>(json, "requeued").value_or(false)};
}

Json stored(const Progress& progress) {
  Json json = json_of(progress);
  json["index"] = progress.position ? Json(progress.position->index) : Json{};
  json["loss_series"] = progress.loss_choice.series;
  json["loss_wanders"] = progress.loss_choice.wanders;
  json["loss_beside_reward"] = progress.loss_choice.beside_reward;
  json["loss_has_rows"] = progress.loss_choice.has_rows;
  json["loss_on_bar"] = progress.loss_choice.on_bar;
  return json;
}

Progress progress_from(const Json& json) {
  Progress progress{.loss = member_as<double>(json, "loss"),
                    .first_loss = member_as<double>(json, "first_loss"),
                    .best_loss = member_as<double>(json, "best_loss"),
                    .grad_norm = member_as<double>(json, "grad_norm"),
                    .loss_points = member_as<std::int64_t>(json, "loss_points").value_or(0),
                    .step_time = member_as<Seconds>(json, "seconds_per_step"),
                    .eta = member_as<Seconds>(json, "eta_seconds"),
                    .loss_choice = {.field = text_member(json, "loss_field"),
                                    .series = text_member(json, "loss_series"),
                                    .wanders = member_as<bool>(json, "loss_wanders").value_or(false),
                                    .beside_reward = member_as<bool>(json, "loss_beside_reward").value_or(false),
                                    .has_rows = member_as<bool>(json, "loss_has_rows").value_or(false),
                                    .on_bar = member_as<bool>(json, "loss_on_bar").value_or(false)},
                    .finished = member_as<bool>(json, "finished").value_or(false),
                    .goal = goal_from(member(json, "goal"))};
  if (const auto index = member_as<std::int64_t>(json, "index")) {
    progress.position = {.index = *index,
                         .is_step = !member(json, "step").is_null(),
                         .total_steps = member_as<std::int64_t>(json, "total_steps"),
                         .epoch = member_as<double>(json, "epoch"),
                         .total_epochs = member_as<double>(json, "total_epochs")};
  }
  // Whatever shows it counts on these.
  if (!progress.first_loss) progress.first_loss = progress.loss;
  if (!progress.loss) progress.best_loss.reset();
  if (!progress.position) progress.step_time = progress.eta = std::nullopt;
  return progress;
}

Json stored(const Trial& trial) {
  return {{"began", json_of(trial.began)},
          {"ended", json_of(trial.ended)},
          {"hyperparameters", json_of(trial.hyperparameters)},
          {"number", json_of(trial.number)},
          {"failed", trial.has_failed},
          {"progress", stored(trial.progress)}};
}

Trial trial_from(const Json& json) {
  return {progress_from(member(json, "progress")), member_as<Time>(json, "began"),
          member_as<Time>(json, "ended"),          hyperparameters_from(member(json, "hyperparameters")),
          member_as<std::size_t>(json, "number"),  member_as<bool>(json, "failed").value_or(false)};
}

}  // namespace

Json launch_json(const RunLaunch& launch) {
  return {{"settings", launch.settings},   {"added_words", launch.added_words}, {"program", launch.program},
          {"devices", launch.devices},     {"attached", launch.was_attached},   {"folder", launch.folder},
          {"unmasked", launch.is_unmasked}};
}

RunLaunch launch_from(const Json& json) {
  return {string_members_of(member(json, "settings")),          member_as<std::size_t>(json, "added_words").value_or(0),
          member_as<std::string>(json, "program").value_or(""), string_members_of(member(json, "devices")),
          member_as<bool>(json, "attached").value_or(false),    member_as<std::string>(json, "folder").value_or(""),
          member_as<bool>(json, "unmasked").value_or(false)};
}

Result<> write_run_record(const Path& folder, const RunRecord& record) {
  Json attempts = Json::array();
  for (const Attempt& attempt : record.attempts) attempts.push_back(stored(attempt));
  Json trials = Json::array();
  for (const Trial& trial : record.trials) trials.push_back(stored(trial));
  Json json{{"format_version", run_format_version},
            {"trainsitter_version", program_version},
            {"name", record.name},
            {"command", record.command},
            {"directory", record.directory},
            {"host", record.host},
            {"pid_space", record.pid_space},
            {"front", stored(record.front)},
            {"watcher", stored(record.watcher)},
            {"settings", record.settings},
            {"reads_metrics", record.reads_metrics},
            {"watches_checkpoints", record.watches_checkpoints},
            {"state", name_of(record.state)},
            {"started", json_of(record.started)},
            {"updated", json_of(record.updated)},
            {"ended", json_of(record.ended)},
            {"exit_status", json_of(record.exit_status)},
            {"attempts", attempts},
            {"failure", json_of(record.failure)},
            {"progress", stored(record.progress)},
            {"open_finding", fields_json(record.open_finding)},
            {"gpus", gpus_json(record.gpus)},
            {"energy", energy_json(record.energy)},
            {"parameters", json_of(record.parameters)},
            {"checkpoints", fields_json(record.checkpoints)},
            {"timing", timing_json(record.timing)},
            {"surroundings", surroundings_json(record.surroundings)},
            {"nodes", nodes_json(record.nodes)},
            {"slurm", fields_json(record.slurm)},
            {"launch", launch_json(record.launch)},
            {"trials", trials}};
  json.update(setup_json(record.setup));
  return replace_file(folder / run_record_file, to_text(json, 2) + "\n");
}

Result<RunRecord> read_run_record(const Path& folder) {
  const Path path = folder / run_record_file;
  const auto text = read_file(path);
  if (!text) return std::unexpected(text.error());
  const Json json = parse_object(*text);
  const auto version = member_as<std::int64_t>(json, "format_version");
  if (!version) return fail("{} is damaged", path.native());
  if (*version > run_format_version) {
    return std::unexpected(
        Error{fmt::format("{} has format version {}, and this trainsitter reads up to {}: upgrade it", folder.native(),
                          *version, run_format_version),
              ENOTSUP});
  }
  RunRecord record{.name = text_member(json, "name"),
                   .directory = text_member(json, "directory"),
                   .host = text_member(json, "host"),
                   .pid_space = text_member(json, "pid_space"),
                   .front = process_from(member(json, "front")),
                   .watcher = process_from(member(json, "watcher")),
                   .reads_metrics = member_as<bool>(json, "reads_metrics").value_or(false),
                   .watches_checkpoints = member_as<bool>(json, "watches_checkpoints").value_or(false),
                   .state = member_as<RunState>(json, "state").value_or(RunState::lost),
                   .started = member_as<Time>(json, "started").value_or(Time{}),
                   .updated = member_as<Time>(json, "updated").value_or(Time{}),
                   .ended = member_as<Time>(json, "ended"),
                   .exit_status = member_as<int>(json, "exit_status"),
                   .failure = failure_from(member(json, "failure")),
                   .progress = progress_from(member(json, "progress")),
                   .open_finding = member_as<FindingKind>(json, "open_finding"),
                   .gpus = gpus_from(member(json, "gpus")),
                   .energy = energy_from(member(json, "energy")),
                   .parameters = member_as<std::int64_t>(json, "parameters"),
                   .checkpoints = fields_from<std::optional<CheckpointSurvey>>(member(json, "checkpoints")),
                   .timing = timing_from(member(json, "timing")),
                   .surroundings = surroundings_from(member(json, "surroundings")),
                   .nodes = nodes_from(member(json, "nodes")),
                   .slurm = fields_from<std::optional<SlurmIdentity>>(member(json, "slurm"))};
  record.command = strings_in(member(json, "command"));
  record.launch = launch_from(member(json, "launch"));
  record.setup = setup_from(json);
  if (!json.contains("hyperparameters")) record.setup.hyperparameters = hyperparameters_in(record.command);
  for (const Json& trial : member(json, "trials")) record.trials.push_back(trial_from(trial));
  record.settings = string_members_of(member(json, "settings"));
  for (const Json& attempt : member(json, "attempts")) record.attempts.push_back(attempt_from(attempt));
  return record;
}

}  // namespace trainsitter
