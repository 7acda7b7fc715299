#pragma once

#include <deque>
#include <map>
#include <span>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"
#include "trace/event.hpp"

namespace trainsitter {

// What calls have in common if they differ only in their time.
struct OperatorSignature {
  EventKind kind{};
  std::string name;
  std::string shapes;
  std::string types;  // These two only for operators whose arithmetic is counted.
  std::string values;
};

struct Span {
  Nanoseconds start;
  Nanoseconds end;
  std::uint32_t signature;
  std::uint32_t correlation;
};

struct Allocation {
  Nanoseconds time;
  double cpu_bytes;
  double gpu_bytes;
};

// A trace's events in 24 bytes each. Deques, since a vector needs twice the room as it grows.
class Recording {
 public:
  static constexpr std::int64_t max_events = 100'000'000;
  static constexpr std::size_t max_signature_bytes = std::size_t{256} << 20;

  Result<> add(std::span<const TraceEvent> more);

  std::int64_t events = 0;
  std::vector<OperatorSignature> signatures;
  std::map<std::string, std::deque<Span>> threads;
  std::deque<Span> gpu_work;
  std::deque<Allocation> allocations;
  std::optional<double> most_allocated[2];  // On the CPU and the GPU, where the allocator says.

 private:
  std::uint32_t signature_of(const TraceEvent& event);
  std::deque<Span>& thread_of(const TraceEvent& event);

  StringMap<std::uint32_t> signature_ids_;
  std::size_t signature_bytes_ = 0;
  std::string key_;
  std::string last_process_;
  std::string last_thread_;

  std::deque<Span>* last_spans_ = nullptr;
};

inline constexpr std::string_view step_name = "ProfilerStep*";

}  // namespace trainsitter
