#include "query/series_spool.hpp"

#include <gmock/gmock.h>

#include <map>
#include <random>

namespace trainsitter {
namespace {

TEST(SeriesSpool, GivesTheSameRowsHoweverLittleItMayHold) {
  for (const std::size_t in_memory : {1, 7, 100, 100'000}) {
    std::mt19937 random{1};
    SeriesSpool spool{in_memory};
    const std::array places{spool.add_series(), spool.add_series(), spool.add_series()};
    std::array<std::map<std::int64_t, double>, 3> wanted;
    std::int64_t index = 0;
    for (int count = 0; count < 5000; ++count) {
      index += random() % 100 == 0 ? -static_cast<int>(random() % 90) : static_cast<int>(random() % 3);
      const std::size_t series = random() % places.size();
      spool.append(places[series], {index, 0, static_cast<double>(count)});
      wanted[series].erase(wanted[series].lower_bound(index), wanted[series].end());
      wanted[series][index] = count;
    }

    decltype(wanted) got;
    std::optional<std::int64_t> last;
    spool.for_each_row(places, [&](std::int64_t at, double, std::span<const std::optional<double>> values) {
      EXPECT_LT(std::exchange(last, at), at);
      for (std::size_t series = 0; series < values.size(); ++series) {
        if (values[series]) got[series][at] = *values[series];
      }
    });
    EXPECT_EQ(got, wanted) << in_memory;
  }
}

}  // namespace
}  // namespace trainsitter
