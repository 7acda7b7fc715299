#pragma once

#include <memory>
#include <span>
#include <vector>

#include "trace/event.hpp"

namespace trainsitter {

// Parses the events of a profiler's trace.
class EventParser {
 public:
  // So many bytes after the text must be readable.
  static constexpr std::size_t padding = 64;

  EventParser();
  ~EventParser();

  // Nothing unless the whole text is one JSON array of objects.
  std::optional<std::span<const TraceEvent>> parse(std::string_view array);

 private:
  struct Simdjson;
  std::unique_ptr<Simdjson> json_;
  std::vector<TraceEvent> events_;
  TraceEvent blank_;
};

}  // namespace trainsitter
