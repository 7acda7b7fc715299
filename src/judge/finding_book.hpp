#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "model/finding.hpp"

namespace trainsitter {

// The findings about one run, in the order in which they began.
class FindingBook {
 public:
  // Beyond this many of one kind, the oldest of the mildest makes room.
  static constexpr std::size_t max_per_kind = 50;

  void set_time(std::optional<Time> now) { now_ = now; }

  // Adds it, or replaces the finding with its id.
  std::int64_t write(Finding finding);
  const Finding* find(std::int64_t id) const;
  void forget_if(const std::function<bool(const Finding&)>& predicate) {
    revision_ += std::erase_if(findings_, predicate);
  }

  const std::vector<Finding>& all() const { return findings_; }
  // It rises with every change.
  std::uint64_t revision() const { return revision_; }
  bool dropped_some() const { return dropped_some_; }

 private:
  void make_room(FindingKind kind);

  std::vector<Finding> findings_;

  std::optional<Time> now_;
  std::int64_t last_id_ = 0;
  std::uint64_t revision_ = 0;
  bool dropped_some_ = false;
};

// A detector's hold on the finding that it has open, so that one incident makes one finding.
class Incident {
 public:
  explicit Incident(FindingBook& book) : book_{&book} {}

  bool is_open() const { return id_ != 0; }
  Severity severity() const { return severity_; }

  // Opens the finding, or rewrites the open one, which keeps its step.
  void raise(Finding finding);
  // For a reading of a trend that later readings have overturned.
  void withdraw();
  void clear(std::string note, std::optional<Severity> lowered_to = std::nullopt);

 private:
  FindingBook* book_;
  std::int64_t id_ = 0;
  Severity severity_ = Severity::info;
};

}  // namespace trainsitter
