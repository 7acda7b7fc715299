#include "judge/hang/whereabouts.hpp"

#include <map>

#include "base/contains.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "model/node.hpp"
#include "model/stack_samples.hpp"

namespace trainsitter {
namespace {

// The user's innermost line, under the name of the library call that it is in.
std::string place_of(const ProcessSnapshot& process) {
  const auto& stack = process.stack;
  if (stack.empty())
    return process.state == 'R' ? "a busy loop" : (process.wait_channel.empty() ? "the kernel" : process.wait_channel);
  auto own = std::ranges::find_if(stack, [](const Frame& frame) { return !is_library_file(frame.file); });
  if (own == stack.end()) own = stack.begin();
  auto named = own;
  while (named != stack.begin() &&
         (named == own || named->function.starts_with('_') || named->function.contains("wrap")))
    --named;
  return fmt::format("{} ({}:{})", named->function, own->file.substr(own->file.rfind('/') + 1), own->line);
}

std::string ranks_text(std::vector<int> ranks, const std::map<int, std::string>& node_of) {
  constexpr std::size_t most_listed = 8;
  std::ranges::sort(ranks);
  std::vector<std::string> numbers;
  std::vector<std::string> nodes;
  for (const int rank : ranks) {
    numbers.push_back(std::to_string(rank));
    const std::string& node = node_of.at(rank);
    if (!node.empty() && !contains(nodes, node)) nodes.push_back(node);
  }
  const std::string where = nodes.empty() ? "" : " on " + nodes_text(nodes);
  if (ranks.size() > most_listed) return fmt::format("{} ranks{} wait", ranks.size(), where);
  return ranks.size() == 1 ? fmt::format("rank {}{} is", ranks[0], where)
                           : fmt::format("ranks {}{} wait", listed(numbers), where);
}

std::string gpu_lines(std::span<const Gpu> gpus, const std::string& node) {
  std::string text;
  for (const Gpu& gpu : gpus) {
    text += fmt::format("\n{}{} ({}, {}): {}\n", gpu.label(), node.empty() ? "" : " on " + node, gpu.name, gpu.uuid,
                        describe(gpu));
    for (const GpuProcess& process : gpu.listed_processes()) text += fmt::format("    used by pid {}\n", process.pid);
  }
  return text;
}

}  // namespace

std::string whereabouts_of(const TreeSnapshot& snapshot) {
  std::map<std::string, std::vector<int>> places;
  std::map<int, std::string> node_of;
  for (const ProcessSnapshot& process : snapshot.processes) {
    if (!process.rank) continue;
    places[place_of(process)].push_back(*process.rank);
    node_of[*process.rank] = process.node;
  }
  if (places.empty()) {
    const auto main =
        std::ranges::find_if(snapshot.processes, [](const ProcessSnapshot& process) { return !process.stack.empty(); });
    return main == snapshot.processes.end() ? "" : printable("it is in " + place_of(*main));
  }
  std::vector<std::pair<std::string, std::vector<int>>> groups(places.begin(), places.end());
  std::ranges::sort(groups, {},
                    [](const auto& group) { return std::pair{-std::ssize(group.second), group.second[0]}; });
  std::vector<std::string> parts;
  parts.reserve(groups.size());
  for (const auto& [place, ranks] : groups) parts.push_back(ranks_text(ranks, node_of) + " in " + place);
  if (!snapshot.unanswered.empty()) parts.push_back("no answer from " + nodes_text(snapshot.unanswered));
  return printable(join(parts, "; "), 800);
}

std::string snapshot_text(const TreeSnapshot& snapshot) {
  std::string text = whereabouts_of(snapshot) + "\n" + gpu_lines(snapshot.gpus, "");
  for (const auto& [node, gpus] : snapshot.gpus_of_nodes) text += gpu_lines(gpus, node);
  for (const ProcessSnapshot& process : snapshot.processes) {
    text += fmt::format("\npid {} ({}){}{}, state {}, wait channel {}\n", process.pid, printable(process.name),
                        process.node.empty() ? "" : " on " + process.node,
                        process.rank ? fmt::format(", rank {}", *process.rank) : "", process.state,
                        process.wait_channel.empty() ? "none" : process.wait_channel);
    for (const Frame& frame : process.stack)
      text += printable(fmt::format("    {} ({}:{})", frame.function, frame.file, frame.line)) + "\n";
  }
  return text;
}

}  // namespace trainsitter
