#include "cli/commands.hpp"

namespace trainsitter {

std::string_view group_summary(std::string_view group) { return group == "ckpt" ? "Work with checkpoints" : ""; }

Result<> require_consistent(const Settings& settings, bool finds_checkpoints) {
  const CheckpointOptions& checkpoints = settings.checkpoints;
  const bool lacks_folder = !checkpoints.folder && !finds_checkpoints;
  if (checkpoints.auto_cleanup && lacks_folder) return fail("--auto-cleanup needs --checkpoints FOLDER");
  if (settings.no_probe && (settings.profile_schedule || settings.recovery.save_every))
    return fail("--profile-every and --save-every need the probe");
  if (checkpoints.cleanup_percent && !checkpoints.auto_cleanup) return fail("--cleanup-at needs --auto-cleanup");
  if (settings.fresh && settings.resume_from) return fail("--fresh and --resume-from rule each other out");
  if (!settings.recovery.resume_words.empty() && lacks_folder) return fail("--resume-args needs --checkpoints FOLDER");
  if (!settings.recovery.retry_words.empty() && settings.restart_command.value_or("").contains('|'))
    return fail("--retry-args would go to the end of the pipeline in --restart-command");
  if (!settings.recovery.resume_words.empty() && settings.restart_command.value_or("").contains('|')) {
    return fail(
        "--resume-args would go to the end of the pipeline; use \"$TRAINSITTER_CHECKPOINT\" in --restart-command");
  }
  return {};
}

std::vector<const Option*> options_of(const Command& command) {
  std::vector<const Option*> options;
  for (const std::string_view name : split_at_spaces(command.options)) {
    for (const Option& option : all_options()) {
      if (option.name == name || (name == "@judging" && option.scope == Option::Scope::judging))
        options.push_back(&option);
    }
  }
  return options;
}

std::string heading_of(const Command& command, const Option& option) {
  std::string heading = "Options";
  for (const std::string_view word : split_at_spaces(command.options)) {
    if (word.starts_with('[')) heading = word.substr(1, word.size() - 2);
    if (word == option.name) break;
  }
  std::ranges::replace(heading, '_', ' ');
  return option.scope == Option::Scope::judging ? "Reading and judging" : heading;
}

std::span<const Command> all_commands() {
  // clang-format off
  static constexpr Command commands[] = {
    {"run", "Launch a job, record it, and say when it goes wrong", "COMMAND...",
     "[Most_used] auto-restart detach gpus name webhook save-every "
     "[Restarting] resume-args resume-from fresh max-restarts restart-on retry-args stop-on grace requeue "
     "[Checkpoints] checkpoints mirror auto-cleanup keep keep-every cleanup-at min-size "
     "[Picking_GPUs] wait min-free allow-cpu no-reserve lease-dir "
     "[Alerts_and_metrics] alert-command heartbeat listen "
     "[Looking_inside] probe no-probe profile-every profile-steps stacks "
     "[Other_options] dir metrics quiet force @judging",
     "trainsitter run -- python train.py --epochs 3", run_command},
    {"resume", "Go on with a stopped, failed or lost run; words after -- are added to its command", "[RUN]",
     "detach auto-restart resume-args resume-from save-every mirror gpus wait webhook alert-command heartbeat quiet force dir",
     "trainsitter resume train_1 -- --max_steps 2000", resume_command},
    {"logs", "Print a run's output, with bars as a terminal would have left them", "[RUN]",
     "follow lines dir",
     "trainsitter logs -f -n 20", logs_command},
    {"wait", "Wait until runs end, and exit as the worst did", "[RUN...]",
     "until timeout json dir",
     "trainsitter wait train_1 --until warning --timeout 1h", wait_command},
    {"compare", "Rank runs or logs by their goal, with the hyperparameters that differ", "[PATH...]",
     "goal loss pattern json format output dir",
     "trainsitter compare --goal val_accuracy", compare_command},
    {"node", "Run a task of srun's with a sampler beside it, so that `run` sees this node", "COMMAND...",
     "",
     "trainsitter run -- srun --label trainsitter node -- torchrun --nnodes 2 train.py", node_command},
    {"watch", "Follow the log of a job that is already running", "PATH",
     "pid interval check-once json auto-restart restart-command max-restarts resume-args restart-on retry-args stop-on dir "
     "webhook alert-command heartbeat listen checkpoints min-size auto-cleanup cleanup-at keep keep-every @judging",
     "trainsitter watch train.log --pid 4242", watch_command},
    {"check", "Give one verdict on a log, a folder of logs or a stored run (- reads stdin)", "[PATH]",
     "json dir checkpoints min-size auto-cleanup cleanup-at keep keep-every @judging",
     "trainsitter check runs/train_1", check_command, true},
    {"why", "Say where a run's time goes and what to change; given two, what differs", "[PATH] [OTHER]",
     "pid json dir loss pattern total-steps",
     "trainsitter why runs/train_1", why_command, true},
    {"top", "Follow runs or logs in the terminal; with no path, choose among the runs", "[PATH...]",
     "dir @judging",
     "trainsitter top runs/train_1", top_command, true},
    {"report", "Write one HTML page of a run or a log; several are overlaid", "[PATH...]",
     "output dir @judging",
     "trainsitter report runs/train_1 runs/train_2 -o both.html", report_command, true},
    {"ls", "List the runs in a folder and below it (default: runs)", "[FOLDER]",
     "sort filter dir json",
     "trainsitter ls", ls_command},
    {"export", "Hand on the series of a run or any log", "[PATH]",
     "format output system dir loss pattern",
     "trainsitter export old.log --format tensorboard -o runs/old", export_command, true},
    {"trace", "Summarise torch.profiler traces: files, a folder of ranks, or a run's latest", "[PATH...]",
     "by-shape rows dir json",
     "trainsitter trace logs/rank0.pt.trace.json.gz", trace_command, true},
    {"profile", "Trace the next steps of a PyTorch job", "[RUN]",
     "profile-steps stacks by-shape rows dir json",
     "trainsitter profile runs/train_1", profile_command},
    {"stop", "End a run for good", "[RUN]",
     "after-checkpoint dir",
     "trainsitter stop runs/train_1", stop_command},
    {"save", "Have Trainer or Lightning save now, and print the path once it is verified", "[RUN]",
     "dir json",
     "trainsitter save runs/train_1", save_command},
    {"hold", "Suspend a run's automatic actions (default: 1h; 0 ends the hold)", "[RUN] [DURATION]",
     "dir",
     "trainsitter hold runs/train_1 30m", hold_command},
    {"alert-test", "Send a test alert to each webhook and command that is set", "",
     "webhook alert-command heartbeat",
     "trainsitter alert-test --webhook https://ntfy.sh/my-topic", alert_test_command},
    {"gpus", "List the GPUs, and who is using them", "",
     "json",
     "trainsitter gpus", gpus_command},
    {"pick", "Choose and reserve the N GPUs with the most free memory (default: 1)", "[N]",
     "min-free wait allow-cpu no-reserve lease-dir verbose json",
     "eval \"$(trainsitter pick 2)\" && python train.py", pick_command},
    {"bandwidth", "Measure and judge copies between the host and each GPU", "",
     "size rounds pageable bidirectional all-at-once peers include-busy lease-dir verbose json",
     "trainsitter bandwidth --peers", bandwidth_command},
    {"doctor", "Check the machine before a long run", "",
     "burn dir checkpoints disk-warning disk-critical lease-dir json",
     "trainsitter doctor --checkpoints out", doctor_command},
    {"ckpt verify", "Give a state and a reason for a file, a checkpoint or a folder of them", "PATH",
     "quick min-size json",
     "trainsitter ckpt verify out", ckpt_verify_command},
    {"ckpt latest", "Print the path of the newest good checkpoint", "FOLDER",
     "before quick min-size json",
     "python train.py --resume_from_checkpoint \"$(trainsitter ckpt latest out)\"", ckpt_latest_command},
    {"ckpt prune", "Show which old checkpoints can go, and with --yes delete them", "FOLDER",
     "keep keep-every yes min-size json",
     "trainsitter ckpt prune out --keep 3 --yes", ckpt_prune_command},
    {"completions", "Print completions for bash, zsh or fish", "SHELL",
     "",
     "source <(trainsitter completions bash)", completions_command},
    {"man", "Print the man page", "",
     "",
     "trainsitter man | man -l -", man_command},
  };
  // clang-format on
  return commands;
}

}  // namespace trainsitter
