#include "fuzz/fuzz_reader.hpp"
#include "judge/tensors/tensor_judge.hpp"
#include "observe/probe_reader.hpp"
#include "support/scratch_folder.hpp"

// The facts that the probe writes, which the job could write too.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace trainsitter;
  static const ScratchFolder folder;
  folder.write("hook/facts/1-host-1.jsonl", std::string{as_bytes(data, size)});
  ProbeReader reader{folder.path(), [](const ProbeRecord& /*record*/) {}};
  reader.poll(std::nullopt);
  std::ignore = reader.facts();

  FindingBook book;
  TensorJudge judge{book};
  judge.judge(reader.take_looks());
  judge.begin_attempt();
  std::ignore = to_text(json_of(book.all()));
  return 0;
}
