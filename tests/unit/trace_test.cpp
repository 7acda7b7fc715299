#include <gmock/gmock.h>

#include "judge/why/trace_rules.hpp"
#include "support/scratch_folder.hpp"
#include "trace/flops.hpp"
#include "trace/trace_decoder.hpp"
#include "trace/trace_file.hpp"

namespace trainsitter {
namespace {

std::string span(std::string_view category, std::string_view name, double start, double length,
                 std::string_view arguments = "") {
  return fmt::format(
      R"({{"ph": "X", "cat": "{}", "name": "{}", "pid": 1, "tid": "1", "ts": {}, "dur": {}, "args": {{{}}}}})",
      category, name, start, length, arguments);
}

std::string trace_of(const std::vector<std::string>& events, int rank = 0) {
  return fmt::format(
      R"({{"distributedInfo": {{"rank": {}}}, "traceEvents": [{}], "deviceProperties": [{{"name": "NVIDIA A100-SXM4"}}, {{"name": "NVIDIA A100-SXM4"}}]}})",
      rank, join(events, ",\n"));
}

TraceSummary summary_of_text(const std::string& text) {
  const ScratchFolder folder;
  return summarise_trace(folder.write("trace.json", text), false, [](std::size_t) { return true; }).value();
}

TEST(Trace, SplitsTheGpusTimeUnderOldAndNewNames) {
  const std::array<const char*, 4> vocabularies[] = {{"cpu_op", "cuda_runtime", "kernel", "gpu_memcpy"},
                                                     {"Operator", "Runtime", "Kernel", "Memcpy"}};
  for (const auto& [call, runtime, kernel, copy] : vocabularies) {
    const TraceSummary trace = summary_of_text(trace_of(
        {span(kernel, "gemm", 100, 300, R"("correlation": 7)"), span(kernel, "ncclDevKernel_AllReduce", 350, 250),
         span(copy, "Memcpy HtoD", 900, 100), span("gpu_user_annotation", "ProfilerStep#1", 100, 900),
         span(runtime, "cudaLaunchKernel", 20, 5, R"("correlation": 7)"),
         span(call, "aten::mm", 10, 20.5,
              R"("Input type": ["c10::BFloat16"], "Input Dims": [[1000, 1000], [1000, 15600]])"),
         span(call, "ProfilerStep#1", 0, 1000)}));
    const GpuTimes& gpu = *trace.gpu;
    EXPECT_THAT((std::array{gpu.span.count(), gpu.idle().count(), gpu.compute.count(), gpu.communication.count(),
                            gpu.overlap.count()}),
                testing::ElementsAre(900, 300, 300, 250, 50));
    const OperatorRow& product = trace.operators.at(1);
    EXPECT_EQ(trace.steps, 1);
    EXPECT_EQ(trace.kernel_count, 2);
    EXPECT_EQ(product.self.count(), 15.5);
    EXPECT_EQ(product.gpu_self.count(), 300);
    EXPECT_NEAR(trace.flops->share_of_peak.value(), 0.1, 1e-9);
  }
}

TEST(Trace, AnOldConvolutionTakesItsOutputFromTheBackwardPass) {
  const TraceSummary trace = summary_of_text(
      trace_of({span("Operator", "aten::convolution", 0, 9, R"("Input Dims": [[2, 8, 10, 10], [4, 8, 3, 3]])"),
                span("Operator", "aten::convolution", 10, 9, R"("Input Dims": [[2, 8, 20, 20], [4, 8, 3, 3]])"),
                span("Operator", "aten::mm", 11, 1, R"("Input Dims": [[2, 2], [2, 2]])"),
                span("Operator", "aten::cudnn_convolution_backward", 20, 9,
                     R"("Input Dims": [[2, 8, 10, 10], [2, 4, 5, 5], [4, 8, 3, 3]])")}));
  const double pass = 2 * 2 * 25 * 4 * 8 * 9;
  EXPECT_EQ(trace.flops->forward, pass);
  EXPECT_EQ(trace.flops->backward, 2 * pass);
  EXPECT_EQ(trace.uncounted.at(0).name, std::string{"aten::convolution"});
  EXPECT_EQ(trace.uncounted.at(0).calls, 1L);
}

TEST(Trace, TheEventsDoNotDependOnHowTheBytesArrive) {
  std::vector<std::string> events;
  // Enough for many batches to be under way, of which the later ones are cut in the wrong place.
  constexpr std::int64_t count = 60'000;
  events.reserve(count);
  for (int at = 0; at < count; ++at) {
    const bool misleads = at > count * 3 / 4;
    events.push_back(span("cpu_op", misleads && at % 3 == 0 ? R"(a \"},{ b)" : "op", at, 1,
                          misleads && at % 2 == 0 ? R"("list": [{"a": 1},{"b": 2}])" : ""));
  }
  events[1000] = span("cpu_op", "bad \xff byte", 1000, 1);
  events[2000] = R"({"ph": "X", "name" "no colon"})";
  const std::string text = trace_of(events, 3);
  for (const std::size_t piece : {97UL, 4096UL, 70'001UL, text.size() - 10, text.size()}) {
    std::vector<Nanoseconds> starts;
    TraceDecoder decoder{[&](std::span<const TraceEvent> some) {
      for (const TraceEvent& event : some) starts.push_back(event.start);
    }};
    for (std::size_t at = 0; at < text.size(); at += piece)
      ASSERT_TRUE(decoder.feed(std::string_view{text}.substr(at, piece)));
    ASSERT_TRUE(decoder.finish());
    EXPECT_EQ(std::ssize(starts), count - 1) << piece;
    EXPECT_EQ(decoder.damaged_events(), 1) << piece;
    EXPECT_FALSE(decoder.is_torn()) << piece;
    EXPECT_EQ(decoder.heading()["deviceProperties"].size(), 2U) << piece;
    EXPECT_TRUE(std::ranges::adjacent_find(starts, std::greater_equal{}) == starts.end()) << piece;
  }
}

TEST(Trace, TheSlowestRankIsTheOneThatWaitsLeast) {
  const auto rank = [](int number, double waits) {
    return summary_of_text(
        trace_of({span("user_annotation", "ProfilerStep#1", 0, 1000), span("kernel", "gemm", 0, 1000 - waits),
                  span("kernel", "ncclKernel", 1000 - waits, waits)},
                 number));
  };
  const auto kinds = [](const TraceVerdict& verdict) {
    return verdict.findings.empty() ? "" : name_of(verdict.findings[0].finding.kind);
  };
  const TraceVerdict uneven = judge_traces(std::array{rank(0, 500), rank(1, 50), rank(2, 480)});
  EXPECT_EQ(uneven.slowest_rank.value(), 1);
  EXPECT_EQ(kinds(uneven), std::string_view{"straggler"});
  EXPECT_EQ(kinds(judge_traces(std::array{rank(0, 400), rank(1, 390)})), "communication");
  EXPECT_EQ(kinds(judge_traces(std::array{rank(0, 40), rank(1, 50)})), "");
}

TEST(Trace, PeaksMatchWholeWords) {
  EXPECT_EQ(peak_flops("NVIDIA L40S", "bf16"), 362e12);
  EXPECT_EQ(peak_flops("NVIDIA H100 PCIe", "fp16"), 756e12);
  EXPECT_EQ(peak_flops("NVIDIA A10G", "bf16"), std::nullopt);
  EXPECT_EQ(peak_flops("NVIDIA A100-SXM4-40GB MIG 1g.5gb", "bf16"), std::nullopt);
}

}  // namespace
}  // namespace trainsitter
