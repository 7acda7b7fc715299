#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "judge/run_table.hpp"
#include "present/run_list.hpp"
#include "query/viewer.hpp"

namespace trainsitter {

namespace {

bool fits(const RunLine& line, std::string_view word) {
  if (const std::size_t equals = word.find('='); equals != std::string_view::npos) {
    const Hyperparameters wanted = hyperparameters_in(std::vector{std::string{word}});
    const std::string* const value = wanted.empty() ? nullptr : value_of(line.hyperparameters, wanted[0].name);
    return value != nullptr && is_same_value(*value, wanted[0].value);
  }
  if (const auto state = from_name<RunState>(word)) return line.run.state == state;
  return line.name.contains(word) || (line.failure && name_of(line.failure->cause) == word);
}

void sort_lines(std::vector<RunLine>& lines, RunOrder order) {
  if (order == RunOrder::started) std::ranges::stable_sort(lines, {}, &RunLine::started);
  if (order == RunOrder::duration)
    std::ranges::stable_sort(lines, {}, [](const RunLine& one) { return one.run.duration; });
  if (order != RunOrder::goal) return;
  // Values of different goals do not compare, so each goal's runs stand together, and those with only a loss last.
  std::ranges::stable_sort(lines, is_better, [](const RunLine& one) { return goal_or_loss(one.progress); });
  std::ranges::stable_sort(lines, {}, [](const RunLine& one) {
    return std::pair{!one.progress.goal, one.progress.goal.value_or(Goal{}).name};
  });
}

}  // namespace

CommandResult ls_command(const Invocation& invocation) {
  const Path parent = invocation.arguments.empty() ? invocation.settings.runs_folder() : Path{invocation.arguments[0]};
  if (!invocation.arguments.empty() && !is_folder(parent)) return fail("{} is not a folder", parent.native());
  std::vector<RunLine> lines = run_lines_in(parent);
  const bool has_runs = !lines.empty();
  for (const std::string_view word : split_at_spaces(invocation.settings.filter))
    std::erase_if(lines, [&](const RunLine& line) { return !fits(line, word); });
  sort_lines(lines, invocation.settings.order);
  if (invocation.settings.json) {
    print(run_list_json(lines));
  } else if (lines.empty()) {
    print_remark(fmt::format("there is no {}run in {}", has_runs ? "such " : "", parent.native()));
  } else {
    print(run_list_text(lines, Style::for_descriptor(STDOUT_FILENO)));
  }
  return 0;
}

}  // namespace trainsitter
