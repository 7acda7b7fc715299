#include "logs/trackers/mlflow_database.hpp"

#include <cmath>
#include <limits>

#include "base/text.hpp"

namespace trainsitter {
namespace {

std::unexpected<Error> unreadable_database(const Path& file, const Error& cause) {
  return fail("cannot read {} as MLflow's SQLite database: {}", file.native(), cause.message);
}

std::optional<Time> time_in_cell(const Sqlite::Cell& cell) {
  return parse_integer(cell.text).transform(from_mlflow_time);
}

// SQL has no NaN, and MLflow stores infinity as the largest number.
double stored_metric(double value, bool is_nan) {
  if (is_nan) return std::numeric_limits<double>::quiet_NaN();
  return std::abs(value) == std::numeric_limits<double>::max() ? value * 2 : value;
}

class DatabaseStore final : public MlflowStore {
 public:
  DatabaseStore(Path file, Sqlite sqlite, std::string id)
      : file_{std::move(file)}, sqlite_{std::move(sqlite)}, id_{std::move(id)} {}

  Result<MlflowState> state() override {
    using enum MlflowState::Status;
    const auto rows = sqlite_.query("SELECT status, start_time, end_time FROM runs WHERE run_uuid = ?", {id_});
    if (!rows) return unreadable_database(file_, rows.error());
    if (rows->empty()) return MlflowState{};
    const Sqlite::Row& row = rows->front();
    const std::string& word = row[0].text;
    return MlflowState{
        word == "FINISHED" ? finished : (word == "FAILED" ? failed : (word == "KILLED" ? killed : running)),
        time_in_cell(row[1]), time_in_cell(row[2])};
  }

  void read_parameters(const OnParameter& on_parameter) override {
    const auto rows =
        sqlite_.query("SELECT key, value FROM params WHERE run_uuid = ? AND length(value) < 64 LIMIT 4096", {id_});
    if (!rows) return;
    for (const Sqlite::Row& row : *rows) on_parameter(row[0].text, row[1].text);
  }

  Result<> read_points(const OnPoint& on_point) override {
    constexpr std::size_t batch = 2000;
    while (true) {
      const auto rows = sqlite_.query(
          "SELECT rowid, substr(key, 1, 250), value, is_nan, timestamp, step FROM metrics "
          "WHERE run_uuid = ? AND rowid > ? ORDER BY rowid LIMIT ?",
          {id_, last_row_, std::to_string(batch)});
      if (!rows) return unreadable_database(file_, rows.error());
      for (const Sqlite::Row& row : *rows) {
        last_row_ = row[0].text;
        if (!on_point({row[1].text, stored_metric(row[2].number, row[3].number != 0),
                       parse_integer(row[4].text).value_or(0), parse_integer(row[5].text).value_or(0)}))
          return {};
      }
      if (rows->size() < batch) return {};
    }
  }

  void skip_present_points() override {
    const auto rows = sqlite_.query("SELECT coalesce(max(rowid), 0) FROM metrics");
    if (rows && !rows->empty()) last_row_ = rows->front()[0].text;
  }

 private:
  Path file_;
  Sqlite sqlite_;
  std::string id_;
  std::string last_row_ = "0";
};

}  // namespace

Result<MlflowDatabase> MlflowDatabase::open(const Path& file) {
  auto sqlite = Sqlite::open(file);
  if (!sqlite) return unreadable_database(file, sqlite.error());
  return MlflowDatabase{file, std::move(*sqlite)};
}

Result<std::vector<MlflowDatabase::Run>> MlflowDatabase::runs(std::size_t most, const std::string& wanted) const {
  const auto rows = sqlite_.query(
      "SELECT run_uuid, max(coalesce(start_time, 0), coalesce(end_time, 0)) AS latest "
      "FROM runs JOIN experiments USING (experiment_id) "
      "WHERE CASE ?1 WHEN '' THEN 'deleted' NOT IN (runs.lifecycle_stage, experiments.lifecycle_stage) "
      "ELSE ?1 IN (run_uuid, runs.name) END ORDER BY latest DESC LIMIT ?2",
      {wanted, std::to_string(most)});
  if (!rows) return unreadable_database(file_, rows.error());
  std::vector<Run> found;
  found.reserve(rows->size());
  for (const Sqlite::Row& row : *rows) found.push_back({row[0].text, time_in_cell(row[1]).value_or(Time{})});
  return found;
}

std::unique_ptr<MlflowStore> MlflowDatabase::store_of(const std::string& id) const {
  return std::make_unique<DatabaseStore>(file_, sqlite_, id);
}

}  // namespace trainsitter
