#include <gmock/gmock.h>

#include "host/logout.hpp"
#include "judge/run_table.hpp"
#include "judge/why/diagnosis_input.hpp"
#include "logs/terminal_text.hpp"
#include "support/read_log.hpp"

namespace trainsitter {
namespace {

TEST(TerminalText, LeavesWhatATerminalWould) {
  const struct {
    const char *name, *bytes, *want;
  } cases[] = {
      {"a bar", "10%\r50%\r100%\nend", "100%\nend\n"},
      {"a shorter line over a longer", "█████\r▏a", "▏a███\n"},
      {"an erased line", "long line\r\x1b[Kok\n", "ok\n"},
      {"Keras' backspaces", "1/3\b\b\b2/3\n", "2/3\n"},
      {"a bar under another", "a 1\nb 1\x1b[A\ra 2\n\rb 2\n", "a 2\nb 2\n"},
      {"colours and a title", "\x1b[31mred\x1b[0m\x1b]0;title\a\n", "red\n"},
      {"empty lines and Windows' ends", "a\r\n\r\nb\r\n", "a\n\nb\n"},
      {"a move above the first line", "a\x1b[9A\rb", "b\n"},
  };
  for (const auto& [name, bytes, want] : cases) {
    TerminalText screen;
    screen.feed(bytes);
    EXPECT_EQ(screen.take_all(), want) << name;
  }
}

TEST(Hyperparameters, AreReadFromACommand) {
  const struct {
    std::vector<std::string> command;
    Hyperparameters want;
  } cases[] = {
      {{"python", "-u", "t.py", "--batch-size", "8", "--lr=1e-3", "--amp", "-g", "-0.5"},
       {{"batch_size", "8"}, {"lr", "1e-3"}, {"amp", "true"}, {"g", "-0.5"}}},
      {{"torchrun", "--standalone", "t.py", "+opt.lr=3", "--dims", "4", "8"},
       {{"standalone", "true"}, {"opt.lr", "3"}, {"dims", "4 8"}}},
      {{"python", "-m", "pkg.train", "seed=1"}, {{"seed", "1"}}},
      {{"bash", "-c", "python t.py --lr 2 && echo done"}, {{"lr", "2"}}},
      {{"python", "-c", "x=1"}, {}},
  };
  for (const auto& [command, want] : cases) EXPECT_EQ(hyperparameters_in(command), want) << shell_command(command);
}

TEST(RunTable, HasEachRealDifferenceOnce) {
  const auto run = [](const char* rate, const char* seed, const char* out) {
    return Verdict{.progress = {.position = Position{}},
                   .setup = {.hyperparameters = {{"lr", rate},
                                                 {"seed", seed},
                                                 {"layers", seed},
                                                 {"output_dir", out},
                                                 {"learning_rate", rate},
                                                 {"wd", seed[0] == '1' ? "1e-2" : "0.01"}}}};
  };
  const Verdict never_began{.setup = {.hyperparameters = {{"lr", "9"}}}};
  const Verdict runs[] = {run("0.1", "1", "a"), run("0.2", "2", "b"), never_began};
  const std::string folders[] = {"a", "b", "c"};
  EXPECT_THAT(tabulate(runs, folders, std::nullopt).columns, testing::ElementsAre("lr", "seed", "layers"));
}

std::string pass_of(int steps, double first_loss, double last_loss) {
  std::string log;
  for (int step = 1; step <= steps; ++step)
    log += fmt::format("step {}/20 loss {:.3f}\n", step, std::lerp(first_loss, last_loss, step / 20.0));
  return log;
}

TEST(Trials, AreToldFromRestartsAndEpochs) {
  const struct {
    const char* name;
    std::string log;
    std::size_t want;
  } cases[] = {
      {"one after another", pass_of(20, 2, 1) + pass_of(20, 2, 0.5), 2},
      {"launched again after a kill", pass_of(12, 2, 1) + pass_of(20, 2, 1), 0},
      {"epochs with no number", pass_of(20, 2, 1) + pass_of(20, 1, 0.5), 0},
      {"stopped early, with headings", pass_of(12, 2, 1) + "[HYDRA] \t#1 : lr=2\n" + pass_of(20, 2, 1), 2},
  };
  for (const auto& [name, log, want] : cases) EXPECT_EQ(judge_log(log).trials.size(), want) << name;
}

TEST(Logout, IsAThreatOnlyWhereSystemdKills) {
  const std::string session = "0::/user.slice/user-7.slice/session-3.scope\n";
  const std::string service = "0::/user.slice/user-7.slice/user@7.service/app.slice/x.scope\n";
  const struct {
    const char* name;
    LoginFacts facts;
    bool want;
  } cases[] = {
      {"Debian's default", {session, "ann", "b false\nas 0\nas 0\n"}, false},
      {"KillUserProcesses", {session, "ann", "b true\nas 0\nas 0\n"}, true},
      {"root", {session, "root", "b true\nas 0\nas 0\n"}, false},
      {"excluded", {session, "ann", "b true\nas 0\nas 1 \"ann\"\n"}, false},
      {"only others", {session, "ann", "b true\nas 1 \"joann\"\nas 0\n"}, false},
      {"no answer", {session, "ann", ""}, false},
      {"a service", {service, "ann"}, true},
      {"a service that lingers", {service, "ann", "", true}, false},
  };
  for (const auto& [name, facts, want] : cases) EXPECT_EQ(threat_of_logout(facts).has_value(), want) << name;
}

TEST(Startup, IsAShareOfTheWholeRun) {
  const Observations run{
      .moments = {{.end = time_at(276), .duration = Seconds{276}}},
      .timing = {.startup = {Seconds{31}, {{StartupPhase::imports, Seconds{31}}}}, .pauses = {.stepping = Seconds{22}}},
      .host = "h"};
  EXPECT_FALSE(suspect_startup(run));
}

}  // namespace
}  // namespace trainsitter
