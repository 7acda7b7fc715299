#include "model/curve.hpp"

#include <gmock/gmock.h>

#include <cmath>

namespace trainsitter {
namespace {

TEST(Curve, ThinningKeepsTheEndsAndEveryExtreme) {
  const std::map<std::int64_t, double> odd{{123'457, 50}, {600'001, -3}, {900'003, INFINITY}};
  Curve curve;
  for (std::int64_t index = 1; index <= 1'000'000; ++index)
    curve.add({index, std::nullopt, odd.contains(index) ? odd.at(index) : 1 + std::sin(index) / 10});
  const std::vector<Point> points = curve.points();
  EXPECT_THAT(points.size(), testing::AllOf(testing::Gt(Curve::capacity / 3), testing::Lt(Curve::capacity + 4)));
  EXPECT_EQ(points.front().index.value(), 1L);
  EXPECT_EQ(points.back().index.value(), 1'000'000L);
  EXPECT_TRUE(std::ranges::is_sorted(points, {}, &Point::index));
  std::map<std::int64_t, double> kept;
  for (const Point& point : points) {
    if (std::abs(point.value - 1) > 1) kept[*point.index] = point.value;
  }
  EXPECT_EQ(kept, odd);
  // The old part is no coarser than the new.
  EXPECT_NEAR(static_cast<double>(*points[points.size() / 2].index), 500'000, 50'000);
}

TEST(Curve, AResumeDropsWhatIsDoneAgain) {
  Curve curve;
  for (const std::int64_t index : {1, 2, 3, 4, 3}) {
    curve.drop_from(index);
    curve.add({index});
  }
  EXPECT_EQ(curve.points().size(), 3U);
}

}  // namespace
}  // namespace trainsitter
