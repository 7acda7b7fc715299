#pragma once

#include <functional>
#include <set>
#include <span>

#include "model/failure.hpp"
#include "model/flight_record.hpp"

namespace trainsitter {

// A call of each of some ranks.
using Callers = std::map<int, const Collective*>;
// What was called and by whom, the largest party first.
using Sides = std::vector<std::pair<std::string, std::set<int>>>;

// The calls of all ranks, by the group and number under which they must meet.
class CollectiveIndex {
 public:
  using Place = std::pair<std::string, std::int64_t>;  // A channel, and a number in it.

  // A rank has waited once its call has been open for `least_wait`.
  CollectiveIndex(std::span<const FlightRecord> records, Seconds least_wait);
  CollectiveIndex(const CollectiveIndex&) = delete;
  CollectiveIndex& operator=(const CollectiveIndex&) = delete;

  const std::map<int, FlightRecord>& records() const { return records_; }
  // The call that each rank is in. Its later ones only queue behind that.
  const Callers& heads() const { return heads_; }
  // Without sends and receives.
  const std::map<Place, Callers>& calls() const { return calls_; }

  // Several calls under one number, which need not be alike on all ranks.
  bool is_batch(const Place& place) const { return batches_.contains(place); }
  // The ranks may give one call different numbers.
  bool may_have_drifted(const Collective& call) const;
  std::vector<int> members_of(const Collective& call) const;
  bool has_passed(int rank, const Collective& call) const;
  bool has_waited(int rank) const;
  // The probe has seen it wait and stand still, at the same request as the others.
  bool is_blocked(int rank) const;
  // It is open, or may have ended in an error.
  bool is_last_word(int rank, const Collective& call) const;

  std::string group_text(const Collective& call) const;
  std::string call_text(const Collective& call) const;
  Failure failure_of(const std::set<int>& ranks, std::string message, std::string evidence, std::string advice) const;

 private:
  // The first call of a group that a rank has not finished.
  struct OpenNumber {
    std::optional<std::int64_t> number;
    bool is_settled;
  };

  void add(int rank, const Collective& call);

  Seconds least_wait_;
  std::map<int, FlightRecord> records_;
  std::map<std::string, ProcessGroup> groups_;
  Callers heads_;
  std::map<Place, Callers> calls_;
  std::set<Place> batches_;
  std::set<std::string> drifting_channels_;
  std::map<std::pair<std::string, int>, OpenNumber> first_open_;
};

// One backend of one group, whose calls are counted together.
inline std::string channel_of(const Collective& call) { return call.backend + call.group; }
// What all ranks must agree on.
std::string terms_of(const Collective& call);
Sides sides_of(const Callers& callers, const std::function<std::string(const Collective&)>& terms = terms_of);
// With no majority, either side may be the one that is right.
std::set<int> minority_of(const Sides& sides);
std::string ranks_text(const std::set<int>& ranks);

}  // namespace trainsitter
