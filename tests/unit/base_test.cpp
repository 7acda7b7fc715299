#include <gmock/gmock.h>

#include "base/text.hpp"
#include "base/units.hpp"

namespace trainsitter {
namespace {

TEST(Units, ReadsDurations) {
  const std::pair<const char*, double> cases[] = {
      {"90", 90}, {"1.5m", 90}, {"1h30m", 5400}, {"2 d", 172800}, {"250ms", 0.25}};
  for (const auto& [text, seconds] : cases)
    EXPECT_EQ(parse_duration(text).value_or(Seconds{-1}).count(), seconds) << text;
  for (const char* text : {"", "soon", "-5s", "5 weeks", "1..2"}) EXPECT_FALSE(parse_duration(text)) << text;
}

TEST(Units, ReadsSizes) {
  EXPECT_EQ(parse_bytes("10MB"), 10'000'000U);
  EXPECT_EQ(parse_bytes("1.5 GiB"), 3U << 29);
  EXPECT_EQ(parse_bytes("2k"), 2048U);
  EXPECT_FALSE(parse_bytes("10 apples"));
}

TEST(Units, WritesForPeople) {
  EXPECT_EQ(format_duration(Seconds{0.25}), "250 ms");
  EXPECT_EQ(format_duration(Seconds{200}), "3 min 20 s");
  EXPECT_EQ(format_duration(Seconds{2 * 86400}), "2 d");
  EXPECT_EQ(format_bytes(1536.0 * 1024 * 1024), "1.5 GiB");
  EXPECT_EQ(with_commas(-1234567), "-1,234,567");
}

TEST(Text, AJobsTextCannotSteerATerminal) {
  EXPECT_EQ(printable("a\x1b[2Jb\nc\xC2\x9B"), "a [2Jb c ");
  EXPECT_EQ(printable("损失 \xFF"), "损失 \xEF\xBF\xBD");
  EXPECT_EQ(printable("abcdef", 3), "abc...");
}

}  // namespace
}  // namespace trainsitter
