#include "host/git_state.hpp"

#include "base/text.hpp"
#include "host/helper_process.hpp"

namespace trainsitter {

std::optional<GitState> read_git_state() {
  Path folder = real_path(".");
  while (folder.has_relative_path() && !is_present(folder / ".git")) folder = folder.parent_path();
  if (!is_present(folder / ".git")) return std::nullopt;
  // Without the first option it would lock the index against the job and its owner.
  const auto status = run_helper({.command = {"git", "--no-optional-locks", "status", "--porcelain=v2", "--branch",
                                              "--no-ahead-behind", "--untracked-files=no"}},
                                 "", Seconds{8});
  if (!status || status->status != 0) return std::nullopt;
  GitState git;
  for (const std::string_view line : split(status->output, '\n')) {
    const std::string_view last_word = line.substr(line.rfind(' ') + 1);
    if (line.starts_with("# branch.oid ") && last_word != "(initial)") git.commit = printable(last_word);
    if (line.starts_with("# branch.head ") && last_word != "(detached)") git.branch = printable(last_word);
    git.is_dirty |= line.starts_with("1 ") || line.starts_with("2 ") || line.starts_with("u ");
  }
  return git.commit.empty() ? std::nullopt : std::optional{git};
}

}  // namespace trainsitter
