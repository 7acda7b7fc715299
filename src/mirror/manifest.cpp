#include "mirror/manifest.hpp"

#include <isa-l/crc64.h>

#include <ranges>
#include <set>

#include "base/contains.hpp"
#include "base/text.hpp"
#include "model/json_fields.hpp"

namespace trainsitter {

void list_fields(MirroredFile& file, auto field) {
  field("name", file.name);
  field("size", file.size);
  field("modified", file.modified);
  field("crc64", file.crc64);
}

void list_fields(Marker& marker, auto field) {
  field("name", marker.name);
  field("text", marker.text);
  field("link", marker.is_link);
}

void list_fields(Manifest& manifest, auto field) {
  field("id", manifest.id);
  field("path", manifest.path);
  field("series", manifest.series);
  field("directory", manifest.directory);
  field("written", manifest.written);
  field("resumes", manifest.resumes);
  field("best", manifest.best);
  field("markers", manifest.markers);
  field("loop", manifest.loop);
  field("files", manifest.files);
  field("whole", manifest.is_whole);
}

std::string Manifest::name(bool whole) const {
  return fmt::format("{}/{}.{}", manifests_folder, id, whole ? "json" : "begun");
}

std::vector<std::string> Manifest::file_names() const {
  std::vector<std::string> names(files.size());
  std::ranges::transform(files, names.begin(), &MirroredFile::name);
  return names;
}

std::uint64_t Manifest::bytes() const {
  std::uint64_t sum = 0;
  for (const MirroredFile& file : files) sum += file.size;
  return sum;
}

bool Manifest::is_same_save(const Manifest& other) const {
  return path == other.path && std::ranges::equal(files, other.files, [](const auto& one, const auto& two) {
           return one.name == two.name && one.size == two.size && abs(one.modified - two.modified) < Seconds{0.001};
         });
}

bool is_plain_name(std::string_view name) {
  return !name.empty() &&
         std::ranges::none_of(split(name, '/'), [](std::string_view part) { return is_one_of(part, {"", ".", ".."}); });
}

std::string encode(const Manifest& manifest) { return to_text(fields_json(manifest), 1) + "\n"; }

std::optional<Manifest> decode_manifest(std::string_view text) {
  auto manifest = fields_from<Manifest>(parse_object(text));
  const bool is_sound = is_plain_name(manifest.id) && !manifest.id.contains('/') && manifest.path.starts_with('/') &&
                        !manifest.files.empty() &&
                        std::ranges::all_of(manifest.files, is_plain_name, &MirroredFile::name) &&
                        std::ranges::all_of(manifest.markers, is_plain_name, &Marker::name);
  return is_sound ? std::optional{std::move(manifest)} : std::nullopt;
}

std::vector<Manifest> read_manifests(const Path& folder) {
  std::map<std::string, Manifest> by_id;
  for (const auto& entry : list_folder_or_nothing(folder)) {
    const auto manifest = decode_manifest(read_file(entry.path()).value_or(""));
    const bool is_in_place = manifest && Path{manifest->name(manifest->is_whole)}.filename() == entry.path().filename();
    if (is_in_place && !by_id[manifest->id].is_whole) by_id[manifest->id] = *manifest;
  }
  const auto manifests = by_id | std::views::values;
  return {manifests.begin(), manifests.end()};
}

Result<std::string> checksum_of(const Path& file, const std::function<bool()>& goes_on) {
  const auto fd = open_file(file, O_RDONLY);
  if (!fd) return std::unexpected(fd.error());
  std::string buffer(std::size_t{1} << 18, '\0');
  for (std::uint64_t sum = 0; goes_on();) {
    const auto piece = read_some(fd->get(), buffer);
    if (!piece) return std::unexpected(piece.error());
    if (piece->empty()) return fmt::format("{:016x}", sum);
    sum = crc64_ecma_refl(sum, reinterpret_cast<const unsigned char*>(piece->data()), piece->size());
  }
  return fail("the reading was called off");
}

std::vector<const Manifest*> companions_of(const Manifest& resumed, std::span<const Manifest> all) {
  std::vector<const Manifest*> found;
  std::set<std::string_view> paths{resumed.path};
  std::set<std::string_view> series{resumed.series};
  for (const Manifest& one : all | std::views::reverse) {
    if (!one.is_whole) continue;
    const bool is_newest = series.insert(one.series).second;
    if ((is_newest || contains(resumed.best, one.path)) && paths.insert(one.path).second) found.push_back(&one);
  }
  return found;
}

std::vector<Manifest> superfluous_in(std::span<const Manifest> all) {
  std::set<const Manifest*> kept;
  int newest = 0;
  for (const Manifest& one : all | std::views::reverse) {
    if (!one.is_whole || !one.resumes || ++newest > 3) continue;
    kept.insert(&one);
    std::ranges::copy(companions_of(one, all), std::inserter(kept, kept.end()));
  }
  if (newest == 0) std::ranges::copy(companions_of({}, all), std::inserter(kept, kept.end()));
  std::vector<Manifest> others;
  std::ranges::copy_if(all, std::back_inserter(others), [&](const Manifest& one) { return !kept.contains(&one); });
  return others;
}

}  // namespace trainsitter
