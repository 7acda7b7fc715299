#include "judge/failure/mismatched_calls.hpp"

#include <fmt/format.h>

#include "base/contains.hpp"
#include "base/text.hpp"

namespace trainsitter {
namespace {

const Collective& any_call_of(const Callers& callers) { return *callers.begin()->second; }

bool have_all_come(const CollectiveIndex& index, const Callers& callers) {
  return std::ranges::all_of(index.members_of(any_call_of(callers)), [&](int rank) { return callers.contains(rank); });
}

Failure failure_over_sides(const CollectiveIndex& index, const Collective& call, const Sides& sides) {
  std::vector<std::string> parts;
  parts.reserve(sides.size());
  for (const auto& [terms, ranks] : sides) parts.push_back(fmt::format("{} called {}", ranks_text(ranks), terms));
  const bool same_kind =
      std::ranges::all_of(sides, [&](const auto& side) { return side.first.starts_with(call.name + " of "); });
  return index.failure_of(
      minority_of(sides), fmt::format("The ranks called collectives of different {}.", same_kind ? "sizes" : "kinds"),
      fmt::format("as call {} of {}, {}", call.number, index.group_text(call), join(parts, "; ")),
      same_kind ? "Give the tensor one shape and type on all ranks, by padding if need be, and look "
                  "for a collective that only some ranks call."
                : "Look for a collective under a condition that only some ranks meet, such as a "
                  "rank's number, a NaN or the end of its data.");
}

// The one that most ranks were still in, and that the rank that aborted has a part in.
const Callers* call_at_abort(const CollectiveIndex& index, int aborted) {
  const Callers* found = nullptr;
  for (const auto& [place, callers] : index.calls()) {
    const bool is_at_issue =
        std::ranges::all_of(callers, [&](const auto& one) { return index.is_last_word(one.first, *one.second); });
    if (is_at_issue && contains(index.members_of(any_call_of(callers)), aborted) && !callers.contains(aborted) &&
        (found == nullptr || callers.size() > found->size()))
      found = &callers;
  }
  return found;
}

// Of two sides that differ only in their counts of elements, the one with fewer.
std::set<int>* smaller_of(Sides& sides, const Callers& callers) {
  const auto size_of = [&](std::size_t side) { return split_at_spaces(callers.at(*sides[side].second.begin())->size); };
  const auto one = size_of(0);
  const auto other = size_of(1);
  if (one.empty() || one.size() != other.size() || !std::equal(one.begin() + 1, one.end(), other.begin() + 1))
    return nullptr;
  return &sides[parse_integer(one[0]) < parse_integer(other[0]) ? 0 : 1].second;
}

}  // namespace

std::optional<StuckRanks> find_mismatch(const CollectiveIndex& index) {
  const Callers* earliest = nullptr;
  for (const auto& [place, callers] : index.calls()) {
    if (index.is_batch(place) || sides_of(callers).size() < 2) continue;
    // Numbers that have only drifted apart cannot have all ranks wait under one of them.
    const bool all_wait = std::ranges::none_of(callers, [](const auto& one) { return one.second->is_over; });
    const bool counts = !index.may_have_drifted(any_call_of(callers)) || (all_wait && have_all_come(index, callers));
    if (counts && (earliest == nullptr || any_call_of(callers).began < any_call_of(*earliest).began))
      earliest = &callers;
  }
  if (earliest == nullptr) return std::nullopt;
  const Collective& call = any_call_of(*earliest);
  const bool is_proof = !index.may_have_drifted(call) && have_all_come(index, *earliest) &&
                        std::ranges::all_of(*earliest, [&](const auto& one) { return index.is_blocked(one.first); });
  return StuckRanks{failure_over_sides(index, call, sides_of(*earliest)), true, is_proof};
}

std::optional<Failure> find_mismatch_behind_abort(const CollectiveIndex& index, int aborted) {
  const Callers* const callers = call_at_abort(index, aborted);
  if (callers == nullptr) return std::nullopt;
  const Collective& call = any_call_of(*callers);
  const bool is_one_kind =
      std::ranges::all_of(*callers, [&](const auto& one) { return one.second->name == call.name; });
  // The inputs of these differ by right.
  if (!is_one_kind || is_one_of(call.name, {"all_to_all", "scatter"})) return std::nullopt;
  Sides sides = sides_of(*callers, [](const Collective& one) { return one.name + " of " + one.size; });
  if (sides.size() == 1) {
    // A rank with no dump may be the one that sent too much.
    const auto is_known = [&](int rank) { return rank == aborted || index.records().contains(rank); };
    if (!std::ranges::all_of(index.members_of(call), is_known)) return std::nullopt;
    sides.push_back({call.name + " of a smaller tensor", {aborted}});
  } else if (std::set<int>* const smaller = sides.size() == 2 ? smaller_of(sides, *callers) : nullptr) {
    smaller->insert(aborted);
    std::ranges::stable_sort(sides, std::greater{}, [](const auto& side) { return side.second.size(); });
  }
  return failure_over_sides(index, call, sides);
}

}  // namespace trainsitter
