#include "judge/mirror.hpp"

#include <gmock/gmock.h>

#include "mirror/manifest.hpp"
#include "mirror/store.hpp"

namespace trainsitter {
namespace {

Manifest mirrored_copy(const std::string& path, bool resumes = true, bool is_whole = true) {
  return {.id = path,
          .path = "/" + path,
          .series = path.substr(0, 1),
          .resumes = resumes,
          .files = {{path}},
          .is_whole = is_whole};
}

TEST(Mirror, KeepsTheNewestThreeTheirBestAndTheLastExport) {
  std::vector all{mirrored_copy("a1"), mirrored_copy("b1", false),       mirrored_copy("a2"),
                  mirrored_copy("a3"), mirrored_copy("b2", false),       mirrored_copy("a4"),
                  mirrored_copy("a5"), mirrored_copy("a6", true, false), mirrored_copy("b3", false, false)};
  all[3].best = {"/a1"};
  std::vector<std::string> ids;
  for (const Manifest& one : superfluous_in(all)) ids.push_back(one.id);
  EXPECT_THAT(ids, testing::ElementsAre("b1", "a2", "a6", "b3"));
}

TEST(Mirror, KeepsTheLastOfAnEarlierStage) {
  const std::vector all{mirrored_copy("a1"), mirrored_copy("b1"), mirrored_copy("b2"), mirrored_copy("b3")};
  EXPECT_THAT(superfluous_in(all), testing::IsEmpty());
}

TEST(Mirror, RefusesAManifestThatLeadsOutOfItsFolder) {
  Manifest manifest = mirrored_copy("a1");
  EXPECT_TRUE(decode_manifest(encode(manifest)));
  for (const char* const name : {"../x", "/x", "a/../../x", ""}) {
    manifest.files[0].name = name;
    EXPECT_FALSE(decode_manifest(encode(manifest))) << name;
  }
}

TEST(Mirror, ShowsADestinationWithoutItsParameters) {
  EXPECT_EQ(shown_destination("s3:bucket/a,b"), "s3:bucket/a,b");
  EXPECT_EQ(shown_destination(":s3,endpoint='http://h:1',x=abc:bucket/a"), ":s3,***:bucket/a");
  EXPECT_FALSE(is_remote("./a:b"));
}

TEST(Mirror, IsAFindingOnlyWhenItsTroubleLasts) {
  const struct {
    MirrorStatus status;
    double due;
  } cases[] = {{{.failing_since = time_at(0)}, 60}, {{.behind_since = time_at(0)}, 1800}};
  for (const auto& [status, due] : cases) {
    FindingBook book;
    MirrorDetector detector{book};
    detector.judge(status, time_at(due - 1));
    EXPECT_TRUE(book.all().empty()) << due;
    detector.judge(status, time_at(due));
    ASSERT_EQ(book.all().size(), 1U) << due;
    detector.judge({}, time_at(due + 1));
    EXPECT_TRUE(book.all()[0].cleared) << due;
  }
}

}  // namespace
}  // namespace trainsitter
