#include "logs/trackers/mlflow_folder.hpp"

#include <map>
#include <queue>

#include "base/text.hpp"
#include "model/series.hpp"

namespace trainsitter {
namespace {

std::string read_meta(const Path& folder) { return read_file(folder / "meta.yaml", 1 << 16).value_or(""); }

// The few entries that matter are plain words on lines of their own.
std::string_view meta_entry(std::string_view meta, std::string_view key) {
  for (const std::string_view line : split(meta, '\n')) {
    if (line.starts_with(key) && line.substr(key.size()).starts_with(':')) return trim(line.substr(key.size() + 1));
  }
  return {};
}

std::optional<MlflowState> state_in_meta(std::string_view meta) {
  using enum MlflowState::Status;
  const auto status = parse_integer(meta_entry(meta, "status"));
  if (!status || (meta_entry(meta, "run_id").empty() && meta_entry(meta, "run_uuid").empty())) return std::nullopt;
  return MlflowState{status == 3 ? finished : (status == 4 ? failed : (status == 5 ? killed : running)),
                     parse_integer(meta_entry(meta, "start_time")).transform(from_mlflow_time),
                     parse_integer(meta_entry(meta, "end_time")).transform(from_mlflow_time)};
}

// A slash in a name makes a folder.
template <typename OnFile>
void for_each_named_file(const Path& folder, OnFile on_file) {
  std::error_code error;
  std::size_t entries = 0;
  for (std::filesystem::recursive_directory_iterator at{folder, error}, end;
       !error && at != end && ++entries <= 4 * SeriesTable::max_series; at.increment(error)) {
    if (const auto status = file_status(at->path()); status && S_ISREG(status->st_mode))
      on_file(at->path().native().substr(folder.native().size() + 1), *status);
  }
}

// Reads the lines "MILLISECONDS VALUE STEP" of one metric. It keeps no file open, since a run may have thousands.
class MetricFile {
 public:
  void set_size(std::uint64_t size) { size_ = size; }
  void skip_to_end() { offset_ = size_; }
  const MlflowPoint& point() const { return *point_; }
  void drop_point() { point_.reset(); }

  // Returns whether there is a point.
  bool advance(const Path& folder, const std::string& name, std::size_t buffer_bytes) {
    while (!point_) {
      const std::size_t end = buffer_.find('\n', used_);
      if (end == std::string::npos) {
        if (offset_ < size_ && refill(folder / name, buffer_bytes)) continue;
        buffer_.erase(0, std::exchange(used_, 0));
        buffer_.shrink_to_fit();
        return false;
      }
      const std::size_t begin = std::exchange(used_, end + 1);
      parse(std::string_view{buffer_}.substr(begin, end - begin), name);
    }
    return true;
  }

 private:
  bool refill(const Path& path, std::size_t bytes) {
    constexpr std::size_t longest_line = 1024;
    buffer_.erase(0, std::exchange(used_, 0));
    if (buffer_.size() > longest_line) buffer_ = "?";
    const auto fd = open_file(path, O_RDONLY | O_NONBLOCK);
    // What came after the size was taken waits, or it would overtake the other metrics.
    std::string more(std::min<std::uint64_t>(bytes, size_ - offset_), '\0');
    const std::string_view read = fd ? read_at(fd->get(), more, offset_).value_or("") : "";
    buffer_ += read;
    offset_ += read.size();
    return !read.empty();
  }

  void parse(std::string_view line, std::string_view name) {
    const std::vector<std::string_view> words = split_at_spaces(line);
    if (words.size() < 2) return;
    const auto milliseconds = parse_integer(words[0]);
    const auto value = parse_real(words[1]);
    const auto step = words.size() > 2 ? parse_integer(words[2]) : 0;
    if (milliseconds && value && step) point_ = {name, *value, *milliseconds, *step};
  }

  std::uint64_t size_ = 0;
  std::uint64_t offset_ = 0;
  std::string buffer_;
  std::size_t used_ = 0;
  std::optional<MlflowPoint> point_;
};

class FolderStore final : public MlflowStore {
 public:
  explicit FolderStore(const Path& run) : run_{run}, metrics_{run / "metrics"} {}

  // The file is empty for a moment whenever it is written.
  Result<MlflowState> state() override { return state_ = state_in_meta(read_meta(run_)).value_or(state_); }

  void read_parameters(const OnParameter& on_parameter) override {
    for_each_named_file(run_ / "params", [&](const std::string& name, const struct stat&) {
      if (const auto value = read_file(run_ / "params" / name, 64)) on_parameter(name, *value);
    });
  }

  Result<> read_points(const OnPoint& on_point) override {
    list_files();
    const std::size_t buffer_bytes = std::min<std::size_t>((4 << 20) / (files_.size() + 1), 1 << 16);
    const auto is_later = [](const Files::value_type* one, const Files::value_type* other) {
      const MlflowPoint& a = one->second.point();
      const MlflowPoint& b = other->second.point();
      return std::tie(a.milliseconds, a.step, a.name) > std::tie(b.milliseconds, b.step, b.name);
    };
    std::priority_queue<Files::value_type*, std::vector<Files::value_type*>, decltype(is_later)> waiting;
    const auto enqueue = [&](Files::value_type& file) {
      if (file.second.advance(metrics_, file.first, buffer_bytes)) waiting.push(&file);
    };
    for (Files::value_type& file : files_) enqueue(file);
    for (bool goes_on = true; goes_on && !waiting.empty();) {
      Files::value_type& file = *waiting.top();
      waiting.pop();
      goes_on = on_point(file.second.point());
      file.second.drop_point();
      enqueue(file);
    }
    return {};
  }

  void skip_present_points() override {
    list_files();
    for (auto& [name, file] : files_) file.skip_to_end();
  }

 private:
  using Files = std::map<std::string, MetricFile>;

  void list_files() {
    for_each_named_file(metrics_, [&](const std::string& name, const struct stat& status) {
      if (files_.size() < 4 * SeriesTable::max_series || files_.contains(name))
        files_[name].set_size(static_cast<std::uint64_t>(status.st_size));
    });
  }

  Path run_;
  Path metrics_;
  MlflowState state_;
  Files files_;
};

}  // namespace

std::optional<MlflowRunFolder> look_at_mlflow_run(const Path& folder) {
  const std::string meta = read_meta(folder);
  const auto state = state_in_meta(meta);
  if (!state) return std::nullopt;
  MlflowRunFolder run{meta_entry(meta, "lifecycle_stage") == "deleted",
                      std::max(state->started, state->ended).value_or(Time{})};
  if (state->status != MlflowState::Status::running) return run;
  for_each_named_file(folder / "metrics", [&](const std::string&, const struct stat& status) {
    run.modified = std::max(run.modified, modified_time(status));
  });
  return run;
}

bool is_mlflow_experiment(const Path& folder) {
  const std::string meta = read_meta(folder);
  return !meta_entry(meta, "experiment_id").empty() && !meta_entry(meta, "artifact_location").empty();
}

std::unique_ptr<MlflowStore> open_mlflow_folder(const Path& run) { return std::make_unique<FolderStore>(run); }

}  // namespace trainsitter
