#include "judge/failure/stuck_ranks.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <ranges>

#include "base/text.hpp"
#include "judge/failure/mismatched_calls.hpp"

namespace trainsitter {
namespace {

// Follows each rank's open call to the ranks that it needs.
class RankWaits {
 public:
  explicit RankWaits(const CollectiveIndex& index) : index_{index}, records_{index.records()}, heads_{index.heads()} {}

  std::optional<StuckRanks> verdict() const {
    // A rank that has moved on, or whose wait an error has ended, no longer shows who was waiting for whom.
    const bool is_blurred = std::ranges::any_of(records_ | std::views::values, [](const FlightRecord& record) {
      return record.state == RankState::communicates || record.state == RankState::failed;
    });
    if (is_blurred || std::ranges::none_of(heads_, [&](const auto& head) { return index_.has_waited(head.first); }))
      return std::nullopt;
    if (is_sure_cycle()) return StuckRanks{deadlock(true), true, true};
    return absence().transform([](Failure failure) { return StuckRanks{std::move(failure)}; });
  }

 private:
  // Every rank waits, and each open call needs a rank that has not made it.
  bool is_sure_cycle() const {
    const auto cannot_end = [&](const Collective& call) {
      const bool needs_all = call.name.contains("all_") || call.name.contains("barrier");
      return needs_all && !call.is_between_two && !index_.may_have_drifted(call) &&
             std::ranges::any_of(index_.members_of(call), [&](int other) {
               return !index_.calls().at({channel_of(call), call.number}).contains(other) &&
                      !index_.has_passed(other, call);
             });
    };
    return std::ranges::all_of(records_ | std::views::values, [&](const FlightRecord& record) {
      return record.world_size == std::ssize(records_) && record.state == RankState::waits &&
             !record.has_busy_threads && index_.is_blocked(record.rank) &&
             std::ranges::all_of(record.calls, [&](const auto& call) { return call.is_over || cannot_end(call); });
    });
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
    // Gloo does not record a send or a receive, so such a rank may be only another victim.
    const bool has_hidden_waits =
        std::erase_if(idle, [&](int rank) { return records_.at(rank).state == RankState::waits; }) > 0;
    if (has_hidden_waits && idle.empty() && stuck.empty()) return std::nullopt;
    // Gloo notes the end of a call a moment late, which holds nobody up.
    if (waiter_of.empty() && (heads_.size() < records_.size() || !stuck.empty())) return std::nullopt;
    std::vector<std::string> parts;
    const auto wait_for = [&](const std::set<int>& ranks) {
      return index_.call_text(*heads_.at(waiter_of.at(*ranks.begin())));
    };
    if (!stuck.empty())
      parts.push_back(fmt::format("{} never finished {}, though the others did", ranks_text(stuck),
                                  index_.call_text(*heads_.at(*stuck.begin()))));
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

  std::set<int> awaited_by(int rank, const Collective& call) const {
    static const RE2 peer{R"((?:->|<-)(\d{1,6}))"};
    const std::vector<int> members = index_.members_of(call);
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
      if (other != rank && !is_there && !index_.has_passed(other, call)) awaited.insert(other);
    }
    return awaited;
  }

  bool is_left_behind(int rank, const Collective& call) const {
    const std::vector<int> members = index_.members_of(call);
    const auto passed = std::ranges::count_if(members, [&](int other) { return index_.has_passed(other, call); });
    return !call.is_between_two && 2 * passed >= std::ssize(members) && passed > 0 && awaited_by(rank, call).empty();
  }

  Failure blame(const std::set<int>& roots, const std::string& evidence, bool is_on_device) const {
    if (roots.empty())
      return index_.failure_of({}, "The ranks wait for others whose dumps are not here.", evidence,
                               "Put the dumps of all nodes into one folder, and check that.");
    const auto waiting = std::ranges::count_if(heads_, [&](const auto& head) { return !roots.contains(head.first); });
    return index_.failure_of(
        roots, fmt::format("{} waited for {}.", counted(waiting, "rank"), ranks_text(roots)), evidence,
        is_on_device ? "Look at those ranks' GPUs, and in their nodes' kernel logs for an Xid."
                     : "Look in those ranks' own logs: they were elsewhere, as in loading data, or dead.");
  }

  Failure deadlock(bool is_cycle) const {
    const Sides places = sides_of(heads_, [&](const Collective& call) { return index_.call_text(call); });
    // Only among groups of the same ranks does a majority show the right order.
    const bool are_alike = std::ranges::all_of(heads_, [&](const auto& head) {
      return !head.second->is_between_two &&
             index_.members_of(*head.second) == index_.members_of(*heads_.begin()->second);
    });
    std::vector<std::string> parts;
    for (const auto& [place, ranks] : places) {
      if (constexpr std::size_t most = 4; parts.size() < most) parts.push_back(ranks_text(ranks) + " in " + place);
    }
    return is_cycle ? index_.failure_of(are_alike ? minority_of(places) : std::set<int>{},
                                        "The ranks called their groups' collectives in different orders.",
                                        join(parts, "; "), "Have all ranks use the groups in one order.")
                    : index_.failure_of({}, "All ranks came to a collective, and it did not end.", join(parts, "; "),
                                        "Check the network between the nodes, with NCCL_DEBUG=INFO.");
  }

  const CollectiveIndex& index_;
  const std::map<int, FlightRecord>& records_;
  const Callers& heads_;
};

}  // namespace

std::optional<StuckRanks> find_stuck_ranks(std::span<const FlightRecord> records, Seconds least_wait) {
  const CollectiveIndex index{records, least_wait};
  if (auto mismatch = find_mismatch(index)) return mismatch;
  return RankWaits{index}.verdict();
}

}  // namespace trainsitter
