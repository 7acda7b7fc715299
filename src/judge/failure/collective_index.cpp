#include "judge/failure/collective_index.hpp"

#include <fmt/format.h>

#include <ranges>

#include "base/text.hpp"

namespace trainsitter {
namespace {

// Some versions give all parts of a split group one name.
std::vector<FlightRecord> with_distinct_groups(std::span<const FlightRecord> records) {
  std::map<std::string, std::set<int>> leaders;
  for (const FlightRecord& record : records) {
    for (const auto& [name, group] : record.groups) {
      if (!group.ranks.empty()) leaders[name].insert(group.ranks[0]);
    }
  }
  std::vector<FlightRecord> distinct(records.begin(), records.end());
  for (FlightRecord& record : distinct) {
    for (Collective& call : record.calls) {
      const auto group = record.groups.find(call.group);
      if (leaders[call.group].size() < 2 || group == record.groups.end() || group->second.ranks.empty()) continue;
      call.group += fmt::format(" with rank {}", group->second.ranks[0]);
      record.groups.emplace(call.group, group->second);
    }
  }
  return distinct;
}

}  // namespace

CollectiveIndex::CollectiveIndex(std::span<const FlightRecord> records, Seconds least_wait) : least_wait_{least_wait} {
  for (FlightRecord& record : with_distinct_groups(records)) records_.emplace(record.rank, std::move(record));
  for (const auto& [rank, record] : records_) {
    for (const auto& [name, group] : record.groups) {
      if (!group.ranks.empty()) groups_.emplace(name, group);
    }
    for (const Collective& call : record.calls) add(rank, call);
  }
  // Ranks that have gone on from calls that differ count their calls differently, or meant to differ.
  for (const auto& [place, callers] : calls_) {
    const bool have_gone_on =
        std::ranges::none_of(callers, [&](const auto& one) { return is_last_word(one.first, *one.second); });
    if (have_gone_on && !is_batch(place) && sides_of(callers).size() > 1) drifting_channels_.insert(place.first);
  }
}

void CollectiveIndex::add(int rank, const Collective& call) {
  if (!call.is_over) heads_.emplace(rank, &call);
  if (call.is_between_two) {
    // Some versions count a batch of sends as a collective, on those ranks alone that take part.
    drifting_channels_.insert(channel_of(call));
    return;
  }
  const Place place{channel_of(call), call.number};
  if (!calls_[place].emplace(rank, &call).second || call.name == "coalesced") batches_.insert(place);
  OpenNumber& open = first_open_[{channel_of(call), rank}];
  if (!open.is_settled) open = {call.number + (call.is_over ? 1 : 0), !call.is_over};
}

bool CollectiveIndex::may_have_drifted(const Collective& call) const {
  return drifting_channels_.contains(channel_of(call));
}

std::vector<int> CollectiveIndex::members_of(const Collective& call) const {
  const auto group = groups_.find(call.group);
  if (group != groups_.end()) return group->second.ranks;
  // Gloo lists nobody.
  std::vector<int> all;
  for (int rank = 0; rank <= records_.rbegin()->first && !call.is_between_two; ++rank) {
    if (call.group == "0" || first_open_.contains({channel_of(call), rank})) all.push_back(rank);
  }
  return all;
}

bool CollectiveIndex::has_passed(int rank, const Collective& call) const {
  const auto open = first_open_.find({channel_of(call), rank});
  return open != first_open_.end() && open->second.number > call.number;
}

bool CollectiveIndex::has_waited(int rank) const {
  const auto head = heads_.find(rank);
  return head != heads_.end() && records_.at(rank).dumped - head->second->began >= least_wait_;
}

bool CollectiveIndex::is_blocked(int rank) const {
  const FlightRecord& record = records_.at(rank);
  return has_waited(rank) && record.request == records_.begin()->second.request &&
         (record.state == RankState::stays || record.state == RankState::waits);
}

bool CollectiveIndex::is_last_word(int rank, const Collective& call) const {
  const FlightRecord& record = records_.at(rank);
  return !call.is_over ||
         (&call == &record.calls.back() && (record.state == RankState::failed || record.state == RankState::unknown));
}

std::string CollectiveIndex::group_text(const Collective& call) const {
  const auto group = groups_.find(call.group);
  const bool is_named = group != groups_.end() && !is_one_of(group->second.description, {"", "undefined"});
  return call.group == "0" ? "the default group" : (is_named ? group->second.description : "group " + call.group);
}

std::string CollectiveIndex::call_text(const Collective& call) const {
  return call.is_between_two ? fmt::format("{} in {}", call.name, group_text(call))
                             : fmt::format("{} {} of {}", call.name, call.number, group_text(call));
}

Failure CollectiveIndex::failure_of(const std::set<int>& ranks, std::string message, std::string evidence,
                                    std::string advice) const {
  const auto first = ranks.empty() ? records_.end() : records_.find(*ranks.begin());
  const bool has_node = first != records_.end() && !first->second.node.empty();
  return {.cause = Cause::collective_timeout,
          .rank = ranks.empty() ? std::nullopt : std::optional{*ranks.begin()},
          .message = std::move(message),
          .evidence = std::move(evidence),
          .advice = std::move(advice),
          .node = has_node ? std::optional{first->second.node} : std::nullopt,
          .ranks = {ranks.begin(), ranks.end()}};
}

// In any other kind of call, each rank may send as much as it likes.
std::string terms_of(const Collective& call) {
  const bool is_even =
      is_one_of(call.name, {"all_reduce", "broadcast", "reduce", "_all_gather_base", "_reduce_scatter_base"});
  return is_even ? call.name + " of " + call.size : call.name;
}

Sides sides_of(const Callers& callers, const std::function<std::string(const Collective&)>& terms) {
  std::map<std::string, std::set<int>> by_terms;
  for (const auto& [rank, call] : callers) by_terms[terms(*call)].insert(rank);
  Sides sides(by_terms.begin(), by_terms.end());
  std::ranges::stable_sort(sides, std::greater{}, [](const auto& side) { return side.second.size(); });
  return sides;
}

std::set<int> minority_of(const Sides& sides) {
  std::set<int> odd;
  if (sides.size() < 2 || sides[1].second.size() == sides[0].second.size()) return odd;
  for (const auto& [terms, ranks] : sides | std::views::drop(1)) odd.insert(ranks.begin(), ranks.end());
  return odd;
}

std::string ranks_text(const std::set<int>& ranks) {
  constexpr std::size_t most_listed = 8;
  if (ranks.size() > most_listed) return fmt::format("{} ranks", ranks.size());
  std::vector<std::string> numbers;
  numbers.reserve(ranks.size());
  for (const int rank : ranks) numbers.push_back(std::to_string(rank));
  return (ranks.size() == 1 ? "rank " : "ranks ") + listed(numbers);
}

}  // namespace trainsitter
