#include "control/job_sources.hpp"

#include <isa-l/crc.h>
#include <re2/re2.h>

#include "base/text.hpp"
#include "store/probe_files.hpp"

namespace trainsitter {
namespace {

bool is_configuration(const Path& path) {
  return is_one_of(path.extension().native(), {".yaml", ".yml", ".toml", ".gin", ".cfg", ".ini"}) &&
         !is_one_of(path.filename().native(), {"pyproject.toml", "trainsitter.toml", "setup.cfg", "hparams.yaml"});
}

std::optional<std::int64_t> sum_of(const Path& path) {
  constexpr off_t largest = 1 << 20;
  const auto status = file_status(path);
  if (!status || !S_ISREG(status->st_mode) || status->st_size > largest) return std::nullopt;
  const std::string text = read_file(path).value_or("");
  return crc32_gzip_refl(0, reinterpret_cast<const unsigned char*>(text.data()), text.size());
}

void add_configurations(const Path& folder, int levels, SourceSums& sums) {
  constexpr std::size_t most = 200;
  for (const auto& entry : list_folder_or_nothing(folder)) {
    const Path& path = entry.path();
    if (sums.size() >= most || path.filename().native().starts_with('.')) continue;
    if (const auto sum = is_configuration(path) ? sum_of(path) : std::nullopt) sums[path] = *sum;
    const bool is_searched = levels < 2 || is_one_of(path.filename().native(), {"conf", "config", "configs", "cfg"});
    if (levels > 0 && is_searched && is_folder(path)) add_configurations(path, levels - 1, sums);
  }
}

// A configuration may build on another, and a script may open one by name.
void add_mentioned(const Path& file, SourceSums& sums) {
  static const RE2 name{R"(([\w./-]+\.(?:ya?ml|toml|gin)|[\w./-]*(?:config|settings|params)[\w-]*\.json))"};
  const std::string text = read_file(file).value_or("");
  re2::StringPiece rest{text};
  for (std::string found; RE2::FindAndConsume(&rest, name, &found);) {
    for (const Path& path : {file.parent_path() / found, Path{found}}) {
      if (const auto sum = sum_of(path)) sums[real_path(path)] = *sum;
    }
  }
}

}  // namespace

SourceSums sum_sources(const std::vector<std::string>& command) {
  SourceSums sums;
  bool names_configuration = false;
  for (const std::string& word : command) {
    for (const std::string_view part : split_at_spaces(word)) {
      const Path path{part.substr(part.find('=') + 1)};
      const bool is_settings = is_configuration(path) || path.extension() == ".json";
      if (!is_settings && !is_one_of(path.extension().native(), {".py", ".sh", ".jl", ".R"})) continue;
      const auto sum = sum_of(path);
      if (sum) sums[real_path(path)] = *sum;
      if (sum) add_mentioned(path, sums);
      names_configuration |= sum && is_settings;
    }
  }
  if (!names_configuration) add_configurations(real_path("."), 2, sums);
  return sums;
}

std::optional<std::string> changed_source(const CheckpointRecord& earlier) {
  SourceSums sums = earlier.sources;
  sums.merge(read_imported_sources(earlier.run));
  for (const auto& [path, sum] : sums) {
    if (sum_of(path) != sum) return path;
  }
  return std::nullopt;
}

}  // namespace trainsitter
