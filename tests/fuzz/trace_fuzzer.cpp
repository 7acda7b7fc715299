#include "judge/why/trace_rules.hpp"
#include "present/trace_report.hpp"
#include "trace/summarise.hpp"
#include "trace/trace_decoder.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace trainsitter;
  Recording recording;
  TraceDecoder decoder{[&](std::span<const TraceEvent> events) { std::ignore = recording.add(events); }};
  if (!decoder.feed({reinterpret_cast<const char*>(data), size}) || !decoder.finish()) return 0;
  std::ignore = decoder.heading();
  TraceSummary traces[] = {{.device = "A100"}};
  summarise(recording, size % 2 == 0, traces[0]);
  const TraceVerdict verdict = judge_traces(traces);
  std::ignore = traces_text(traces, verdict, 8, Style{}) + traces_json(traces, verdict);
  return 0;
}
