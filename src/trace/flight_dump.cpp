#include "trace/flight_dump.hpp"

#include <re2/re2.h>

#include "base/text.hpp"
#include "checkpoint/pickle_walker.hpp"

namespace trainsitter {
namespace {

constexpr std::size_t max_dump_bytes = std::size_t{64} << 20;
constexpr std::size_t max_calls_kept = 256;
constexpr std::int64_t max_number = std::int64_t{1} << 50;

// Ranks may shape one tensor differently.
std::string elements_of(const PickleValue& lengths) {
  std::uint64_t count = 1;
  for (const PickleValue& length : lengths.elements()) count *= static_cast<std::uint64_t>(length.integer);
  return std::to_string(count);
}

// A dictionary's items come together, and the recorder always writes them in one order.
class DumpVisitor final : public PickleVisitor {
 public:
  bool wants_plain_values() const override { return true; }

  void on_item(const PickleValue& key, const PickleValue& value, std::size_t /*persistent_end*/) override {
    const std::string_view name = key.text;
    const auto first = value.elements().empty() ? PickleValue{} : value.elements()[0];
    has_entries |= name == "entries";
    if (name == "name") group_ = printable(value.text);
    if (name == "desc") record.groups[group_].description = printable(value.text);
    if (name == "ranks") take_ranks(value.text);
    take_probes_item(name, value);
    if (name == "record_id") record.calls.emplace_back();
    if (record.calls.empty()) return;
    Collective& call = record.calls.back();
    if (name == "pg_id") group_id_ = value.integer;
    if (name == "process_group") call.group = printable(first.text);
    if (is_one_of(name, {"collective_seq_id", "seq_id"})) call.number = std::min(value.integer, max_number);
    if (name == "profiling_name") {
      call.backend = printable(value.text.substr(0, value.text.find(':')));
      call.name = printable(value.text.substr(value.text.find(':') + 1));
      forget_group_of_same_name(call);
    }
    if (name == "time_created_ns") call.began = time_of(value);
    if (name == "input_sizes") call.size = elements_of(first);
    if (name == "input_dtypes") call.size += " " + printable(first.text);
    if (name == "is_p2p") call.is_between_two = value.integer != 0;
    // Gloo does not keep the state up to date.
    call.is_over |=
        call.backend == "gloo" ? name == "retired" && value.integer != 0 : name == "state" && value.text == "completed";
  }

  FlightRecord record;
  bool has_entries = false;
  std::map<std::string, std::size_t> first_calls;  // Of each group, by backend and name. Earlier ones are of another.

 private:
  static Time time_of(const PickleValue& nanoseconds) {
    return time_at(static_cast<double>(nanoseconds.integer) / 1e9);
  }

  void take_probes_item(std::string_view name, const PickleValue& value) {
    if (name == "rank_state") record.state = from_name<RankState>(value.text).value_or(RankState::unknown);
    if (name == "world_size") record.world_size = static_cast<int>(value.integer);
    if (name == "busy_threads") record.has_busy_threads = value.integer > 0;
    if (name == "request") record.request = value.integer;
    if (name == "node") record.node = printable(value.text);
    if (name == "dumped_ns") record.dumped = time_of(value);
  }

  // A job that destroys its groups and makes them anew uses the names again, and counts from 1.
  void forget_group_of_same_name(const Collective& call) {
    const auto known = group_ids_.try_emplace(call.backend + call.group, group_id_).first;
    if (std::exchange(known->second, group_id_) != group_id_) first_calls[known->first] = record.calls.size() - 1;
  }

  void take_ranks(std::string_view list) {
    static const RE2 number{R"((\d{1,6}))"};
    re2::StringPiece rest{list.data(), list.size()};
    std::vector<int>& ranks = record.groups[group_].ranks;
    ranks.clear();
    for (int rank = 0; RE2::FindAndConsume(&rest, number, &rank);) ranks.push_back(rank);
  }

  std::string group_;
  std::int64_t group_id_ = 0;
  std::map<std::string, std::int64_t> group_ids_;
};

std::optional<FlightRecord> read_dump_of(int rank, const Path& file) {
  const auto status = file_status(file);
  if (!status || !S_ISREG(status->st_mode) || std::cmp_greater(status->st_size, max_dump_bytes)) return std::nullopt;
  auto record = parse_flight_dump(read_file(file, max_dump_bytes).value_or(""));
  if (!record) return std::nullopt;
  record->rank = rank;
  if (record->dumped == Time{}) record->dumped = modified_time(*status);
  return record;
}

std::vector<FlightRecord> dumps_in(const Path& folder) {
  std::map<int, FlightRecord> by_rank;
  for (const auto& entry : list_folder_or_nothing(folder)) {
    auto record = read_flight_dump(entry.path());
    if (!record) continue;
    FlightRecord& kept = by_rank[record->rank];
    if (record->dumped >= kept.dumped) kept = std::move(*record);
  }
  std::vector<FlightRecord> records;
  records.reserve(by_rank.size());
  for (auto& [rank, record] : by_rank) records.push_back(std::move(record));
  return records;
}

Time newest_of(const std::vector<FlightRecord>& records) {
  return records.empty() ? Time{} : std::ranges::max(records, {}, &FlightRecord::dumped).dumped;
}

}  // namespace

std::optional<FlightRecord> parse_flight_dump(std::string_view bytes) {
  DumpVisitor visitor;
  if (!bytes.starts_with('\x80') || !walk_pickle(bytes, visitor) || !visitor.has_entries) return std::nullopt;
  std::vector<Collective> calls;
  for (std::size_t place = 0; Collective & call : visitor.record.calls) {
    if (place++ >= visitor.first_calls[call.backend + call.group]) calls.push_back(std::move(call));
  }
  // What went wrong is at the end of those that are over.
  const auto waiting = std::ranges::find(calls, false, &Collective::is_over);
  calls.erase(calls.begin(), waiting - std::min<std::ptrdiff_t>(waiting - calls.begin(), max_calls_kept));
  calls.shrink_to_fit();
  visitor.record.calls = std::move(calls);
  return std::move(visitor.record);
}

std::optional<FlightRecord> read_flight_dump(const Path& file) {
  static const RE2 named{R"((?:.*(?:trace|dump|rank|flight|fr).*[_.-]|.*rank)(\d{1,6}))"};
  int rank = 0;
  return RE2::FullMatch(file.filename().native(), named, &rank) ? read_dump_of(rank, file) : std::nullopt;
}

std::vector<FlightRecord> read_flight_dumps_with(const Path& prefix) {
  const std::string start = prefix.filename();
  std::vector<FlightRecord> records;
  for (const auto& entry : list_folder_or_nothing(prefix.parent_path())) {
    const std::string name = entry.path().filename();
    const auto rank = name.starts_with(start) ? parse_integer<int>(name.substr(start.size())) : std::nullopt;
    auto record = rank >= 0 && rank < 1'000'000 ? read_dump_of(*rank, entry.path()) : std::nullopt;
    if (record) records.push_back(std::move(*record));
  }
  return records;
}

std::vector<FlightRecord> read_flight_dumps(const Path& folder) {
  std::vector<FlightRecord> records = dumps_in(folder);
  if (records.empty()) {
    constexpr int most_folders = 256;
    int folders = 0;
    for (const auto& entry : list_folder_or_nothing(folder)) {
      if (!is_folder(entry.path()) || ++folders > most_folders) continue;
      if (auto below = dumps_in(entry.path()); newest_of(below) > newest_of(records)) records = std::move(below);
    }
  }
  // A rank that died leaves the dump of an earlier launch in its place.
  constexpr Seconds same_fault_within{1800};
  std::erase_if(records,
                [&, newest = newest_of(records)](const auto& one) { return one.dumped < newest - same_fault_within; });
  return records;
}

}  // namespace trainsitter
