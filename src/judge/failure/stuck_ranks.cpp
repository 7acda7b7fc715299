#include "judge/failure/stuck_ranks.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <set>

#include "base/contains.hpp"
#include "base/text.hpp"

namespace trainsitter {
namespace {

// A dump of a healthy job has calls under way too.
constexpr Seconds least_wait{5};

std::string ranks_text(const std::set<int>& ranks) {
  constexpr std::size_t most_listed = 8;
  if (ranks.size() > most_listed) return fmt::format("{} ranks", ranks.size());
  std::vector<std::string> numbers;
  numbers.reserve(ranks.size());
  for (const int rank : ranks) numbers.push_back(std::to_string(rank));
  return (ranks.size() == 1 ? "rank " : "ranks ") + listed(numbers);
}

std::string channel_of(const Collective& call) { return call.backend + call.group; }

// What all ranks must agree on. In the others each may send as much as it likes.
std::string terms_of(const Collective& call) {
  const bool is_even =
      is_one_of(call.name, {"all_reduce", "broadcast", "reduce", "_all_gather_base", "_reduce_scatter_base"});
  return is_even ? call.name + " of " + call.shape : call.name;
}

Failure failure_with(const std::set<int>& ranks, std::string message, std::string evidence, std::string advice) {
  return {.cause = Cause::collective_timeout,
          .rank = ranks.empty() ? std::nullopt : std::optional{*ranks.begin()},
          .message = std::move(message),
          .evidence = std::move(evidence),
          .advice = std::move(advice),
          .ranks = {ranks.begin(), ranks.end()}};
}

class RankWaits {
 public:
  explicit RankWaits(std::span<const FlightRecord> records) {
    for (const FlightRecord& record : records) {
      records_[record.rank] = &record;
      for (const auto& [name, group] : record.groups) {
        if (!group.ranks.empty()) groups_.emplace(name, group);
      }
      for (const Collective& call : record.calls) {
        if (!call.is_over) heads_.emplace(record.rank, &call);
        if (!call.is_between_two) calls_[{channel_of(call), call.number}].emplace(record.rank, &call);
        if (!call.is_between_two) first_open_[{channel_of(call), record.rank}].note(call);
      }
    }
  }

  bool has_long_wait() const {
    return std::ranges::any_of(
        heads_, [&](const auto& head) { return records_.at(head.first)->dumped - head.second->began >= least_wait; });
  }

  std::optional<Failure> mismatch() const {
    const Callers* earliest = nullptr;
    const auto began = [](const Callers* callers) { return callers->begin()->second->began; };
    for (const auto& [place, callers] : calls_) {
      if (sides_of(callers).size() > 1 && (earliest == nullptr || began(&callers) < began(earliest)))
        earliest = &callers;
    }
    if (earliest == nullptr) return std::nullopt;
    const auto sides = sides_of(*earliest);
    std::vector<std::string> parts;
    std::set<int> odd;
    for (const auto& [terms, ranks] : sides) {
      parts.push_back(fmt::format("{} called {}", ranks_text(ranks), terms));
      // With no majority, either side may be the one that is right.
      if (ranks.size() < sides[0].second.size() && sides[1].second.size() < sides[0].second.size())
        odd.insert(ranks.begin(), ranks.end());
    }
    const Collective& call = *earliest->begin()->second;
    const bool same_kind =
        std::ranges::all_of(*earliest, [&](const auto& one) { return one.second->name == call.name; });
    return failure_with(odd,
                        fmt::format("The ranks called collectives of different {}.", same_kind ? "sizes" : "kinds"),
                        fmt::format("as call {} of {}: {}", call.number, group_text(call), join(parts, "; ")),
                        same_kind ? "Give the tensor one shape and type on all ranks, by padding if need be."
                                  : "Look for a collective under a condition that only some ranks meet, such as a "
                                    "rank's number, a NaN or the end of its data.");
  }

  std::optional<Failure> absence() const {
    std::set<int> stuck;
    std::set<int> idle;
    std::set<int> silent;
    std::map<int, int> waiter_of;
    for (const auto& [rank, call] : heads_) {
      const std::set<int> awaited = awaited_by(rank, *call);
      if (is_left_behind(rank, *call)) stuck.insert(rank);
      for (const int other : awaited) {
        if (!heads_.contains(other)) (records_.contains(other) ? idle : silent).insert(other);
        waiter_of.emplace(other, rank);
      }
    }
    // Gloo notes the end of a call a moment late, which holds nobody up.
    if (waiter_of.empty() && (heads_.size() < records_.size() || !stuck.empty())) return std::nullopt;
    std::vector<std::string> parts;
    const auto wait_for = [&](const std::set<int>& ranks) {
      return call_text(*heads_.at(waiter_of.at(*ranks.begin())));
    };
    if (!stuck.empty())
      parts.push_back(fmt::format("{} never finished {}, though the others did", ranks_text(stuck),
                                  call_text(*heads_.at(*stuck.begin()))));
    if (!idle.empty()) parts.push_back(fmt::format("{} never came to {}", ranks_text(idle), wait_for(idle)));
    if (!silent.empty())
      parts.push_back(fmt::format("{} left no dump, and {} waits there", ranks_text(silent), wait_for(silent)));
    std::set<int> roots = stuck;
    roots.insert(idle.begin(), idle.end());
    // Many that are missing may only be on a disk that we were not given.
    if (4 * silent.size() <= records_.size() + silent.size()) roots.insert(silent.begin(), silent.end());
    Failure failure = parts.empty() ? deadlock(!waiter_of.empty()) : blame(roots, join(parts, "; "), !stuck.empty());
    failure.restart_helps = !parts.empty() || waiter_of.empty();
    return failure;
  }

 private:
  using Callers = std::map<int, const Collective*>;

  // The first call of a group that a rank has not finished.
  struct OpenNumber {
    std::optional<std::int64_t> number;
    bool is_settled = false;

    void note(const Collective& call) {
      if (!is_settled) number = call.number + (call.is_over ? 1 : 0);
      is_settled |= !call.is_over;
    }
  };

  // The largest first.
  static std::vector<std::pair<std::string, std::set<int>>> sides_of(const Callers& callers) {
    std::map<std::string, std::set<int>> by_terms;
    for (const auto& [rank, call] : callers) by_terms[terms_of(*call)].insert(rank);
    std::vector<std::pair<std::string, std::set<int>>> sides(by_terms.begin(), by_terms.end());
    std::ranges::stable_sort(sides, std::greater{}, [](const auto& side) { return side.second.size(); });
    return sides;
  }

  std::vector<int> members_of(const Collective& call) const {
    const auto group = groups_.find(call.group);
    if (group != groups_.end()) return group->second.ranks;
    // Gloo lists nobody.
    std::vector<int> all;
    for (int rank = 0; rank <= records_.rbegin()->first && !call.is_between_two; ++rank) {
      if (call.group == "0" || first_open_.contains({channel_of(call), rank})) all.push_back(rank);
    }
    return all;
  }

  bool has_passed(int rank, const Collective& call) const {
    const auto open = first_open_.find({channel_of(call), rank});
    return open != first_open_.end() && open->second.number > call.number;
  }

  std::set<int> awaited_by(int rank, const Collective& call) const {
    static const RE2 peer{R"((?:->|<-)(\d{1,6}))"};
    const std::vector<int> members = members_of(call);
    std::set<int> awaited;
    if (call.is_between_two) {
      if (std::size_t place = 0; RE2::PartialMatch(call.name, peer, &place) && place < members.size())
        awaited.insert(members[place]);
      return awaited;
    }
    for (const int other : members) {
      const auto head = heads_.find(other);
      const bool is_there = head != heads_.end() && !head->second->is_between_two &&
                            channel_of(*head->second) == channel_of(call) && head->second->number == call.number;
      if (other != rank && !is_there && !has_passed(other, call)) awaited.insert(other);
    }
    return awaited;
  }

  bool is_left_behind(int rank, const Collective& call) const {
    const std::vector<int> members = members_of(call);
    const auto passed = std::ranges::count_if(members, [&](int other) { return has_passed(other, call); });
    return !call.is_between_two && 2 * passed >= std::ssize(members) && passed > 0 && awaited_by(rank, call).empty();
  }

  std::string group_text(const Collective& call) const {
    const auto group = groups_.find(call.group);
    const bool is_named = group != groups_.end() && !is_one_of(group->second.description, {"", "undefined"});
    return call.group == "0" ? "the default group" : (is_named ? group->second.description : "group " + call.group);
  }

  std::string call_text(const Collective& call) const {
    return call.is_between_two ? fmt::format("{} in {}", call.name, group_text(call))
                               : fmt::format("{} {} of {}", call.name, call.number, group_text(call));
  }

  Failure blame(const std::set<int>& roots, const std::string& evidence, bool is_on_device) const {
    if (roots.empty())
      return failure_with({}, "The ranks wait for others whose dumps are not here.", evidence,
                          "Put the dumps of all nodes into one folder, and check that.");
    const auto waiting = std::ranges::count_if(heads_, [&](const auto& head) { return !roots.contains(head.first); });
    return failure_with(roots, fmt::format("{} waited for {}.", counted(waiting, "rank"), ranks_text(roots)), evidence,
                        is_on_device
                            ? "Look at those ranks' GPUs, and in their nodes' kernel logs for an Xid."
                            : "Look in those ranks' own logs: they were elsewhere, as in loading data, or dead.");
  }

  Failure deadlock(bool is_cycle) const {
    std::map<std::string, std::set<int>> places;
    for (const auto& [rank, call] : heads_) places[call_text(*call)].insert(rank);
    std::vector<std::string> parts;
    for (const auto& [place, ranks] : places) {
      if (constexpr std::size_t most = 4; parts.size() < most) parts.push_back(ranks_text(ranks) + " in " + place);
    }
    return is_cycle ? failure_with({}, "The ranks called their groups' collectives in different orders.",
                                   join(parts, "; "), "Have all ranks use the groups in one order.")
                    : failure_with({}, "All ranks came to a collective, and it did not end.", join(parts, "; "),
                                   "Check the network between the nodes, with NCCL_DEBUG=INFO.");
  }

  std::map<int, const FlightRecord*> records_;
  std::map<std::string, ProcessGroup> groups_;
  std::map<int, const Collective*> heads_;  // The call that each rank is in. Its later ones only queue behind that.
  std::map<std::pair<std::string, std::int64_t>, Callers> calls_;
  std::map<std::pair<std::string, int>, OpenNumber> first_open_;
};

}  // namespace

std::optional<Failure> find_stuck_ranks(std::span<const FlightRecord> records) {
  const RankWaits graph{records};
  if (auto mismatch = graph.mismatch()) return mismatch;
  return graph.has_long_wait() ? graph.absence() : std::nullopt;
}

}  // namespace trainsitter
