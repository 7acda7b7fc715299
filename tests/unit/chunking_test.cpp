#include <gtest/gtest.h>
#include <isa-l/igzip_lib.h>

#include <random>

#include "support/read_log.hpp"

namespace trainsitter {
namespace {

std::string random_console_log(std::mt19937& random) {
  std::string log;
  for (int step = 1; step < 300; ++step) {
    const double loss = random() % 100 == 0 ? 50.0 : 3.0 / std::sqrt(step);
    const std::string lines[] = {
        fmt::format("[2026-01-01 12:{:02}:{:02}] step {} | loss {:.4f} | tok/s 36,000\n", step / 60, step % 60, step,
                    loss),
        fmt::format("\x1b[32mstep {} | loss {:.4f}\x1b[0m\r\n", step, loss),
        fmt::format("\r {}%|██  | {}/300 [00:01<00:09, 1.0it/s]", step / 3, step),
        fmt::format("验证损失：{:.3f}\b\b\b", loss),
        "\nTraceback (most recent call last):\n  File \"a.py\", line 1, in <module>\nKeyError: 'x'\n"};
    log += lines[random() % 16 % std::size(lines)];
  }
  return log;
}

std::string random_records(std::mt19937& random, const char* opening, fmt::format_string<int&, double> record) {
  std::string log = opening;
  for (int step = 1; step < 600; ++step) log += fmt::format(record, step, static_cast<double>(random() % 1000) / 100);
  return log;
}

std::string random_events(std::mt19937& random) {
  std::string file;
  for (int step = 1; step < 300; ++step) {
    append_scalar_record(file, step, step, std::array{EventScalar{"loss", static_cast<double>(random() % 1000)}});
  }
  file[5000] ^= 1;
  return file;
}

std::string in_utf16(std::string_view ascii) {
  std::string bytes = "\xFE\xFF";
  for (const char c : ascii) bytes.append({'\0', c});
  return bytes;
}

std::string gzipped(std::string bytes) {
  std::string packed(2 * bytes.size() + 1024, '\0');
  const auto stream = std::make_unique<isal_zstream>();
  isal_deflate_stateless_init(stream.get());
  stream->gzip_flag = IGZIP_GZIP;
  stream->next_in = reinterpret_cast<std::uint8_t*>(bytes.data());
  stream->avail_in = static_cast<std::uint32_t>(bytes.size());
  stream->next_out = reinterpret_cast<std::uint8_t*>(packed.data());
  stream->avail_out = static_cast<std::uint32_t>(packed.size());
  isal_deflate_stateless(stream.get());
  return packed.substr(0, stream->total_out);
}

std::vector<std::string_view> random_pieces(std::string_view bytes, std::mt19937& random) {
  const std::size_t longest = std::size_t{1} << random() % 12;
  std::vector<std::string_view> pieces;
  for (; !bytes.empty(); bytes.remove_prefix(pieces.back().size()))
    pieces.push_back(bytes.substr(0, 1 + random() % longest));
  return pieces;
}

TEST(Gzip, DamageIsARemark) {
  const std::string damaged = gzipped("").substr(0, 10) + "{\"steptrain20;loss;0.234,K\n";
  EXPECT_EQ(judge_log(damaged).remarks.at(0), "The gzip data is damaged; it was read up to there.");
}

TEST(Utf16, ACharacterMayBeCutAnywhereAndABrokenOneIsSkipped) {
  const std::u16string text = u"\uFEFFa损😀" + std::u16string{char16_t{0xDC00}} + u"b";
  const std::string_view bytes{reinterpret_cast<const char*>(text.data()), 2 * text.size()};
  for (std::size_t cut = 0; cut <= bytes.size(); ++cut) {
    auto converter = Utf8Converter::for_marked(bytes);
    const std::string start = converter->convert(bytes.substr(0, cut));
    EXPECT_EQ(start + converter->convert(bytes.substr(cut)), "a损😀b") << cut;
  }
}

TEST(Chunking, TheVerdictIsTheSameHoweverTheBytesAreSplit) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random{seed};
    const std::string table = random_records(random, "step;loss\n", "{};{}\r\n");
    const std::string console = random_console_log(random);
    for (const std::string& log :
         {console, table, in_utf16(table), gzipped(table) + gzipped(console) + gzipped(table), random_events(random),
          random_records(random, "{\n\"log_history\": [", "{{\"step\": {},\n\"loss\": {}}},")}) {
      const Verdict whole = judge_log(log);
      ASSERT_GT(whole.progress.loss_points, 50) << "seed " << seed;
      EXPECT_EQ(verdict_json(judge_pieces(random_pieces(log, random))), verdict_json(whole)) << "seed " << seed;
    }
  }
}

}  // namespace
}  // namespace trainsitter
