#include "fuzz/fuzz_reader.hpp"
#include "support/wandb_file.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace trainsitter;
  // Random bytes never pass a checksum, so they are also written as whole records, near the end of a block.
  std::vector<std::string> records{proto_field(999, std::string(WandbRecords::block_bytes - 100, '\0'))};
  for (const std::string_view record : split(as_bytes(data, size), '\xFE')) records.emplace_back(record);
  const std::string file = wandb_file(records).append(as_bytes(data, size));
  read_whole_and_in_two(file);

  SourceAnalysis console{"console", {}};
  WandbRun run{.reads_console = true};
  FileDecoder decoder{console.interpreter(), run};
  decoder.feed(file);
  decoder.finish();
  return 0;
}
