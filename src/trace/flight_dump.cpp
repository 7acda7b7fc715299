#include "trace/flight_dump.hpp"

#include <re2/re2.h>

#include "base/text.hpp"
#include "checkpoint/pickle_walker.hpp"

namespace trainsitter {
namespace {

constexpr std::size_t max_dump_bytes = std::size_t{64} << 20;
constexpr std::size_t max_calls_kept = 256;

std::string shape_of(const PickleValue& sizes) {
  std::vector<std::string> lengths;
  for (const PickleValue& length : sizes.elements()) lengths.push_back(std::to_string(length.integer));
  return lengths.empty() ? "1" : join(lengths, "x");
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
    if (name == "record_id") record.calls.emplace_back();
    if (record.calls.empty()) return;
    Collective& call = record.calls.back();
    if (name == "process_group") call.group = printable(first.text);
    if (is_one_of(name, {"collective_seq_id", "seq_id"})) call.number = value.integer;
    if (name == "profiling_name") {
      call.backend = printable(value.text.substr(0, value.text.find(':')));
      call.name = printable(value.text.substr(value.text.find(':') + 1));
    }
    if (name == "time_created_ns") call.began = time_at(static_cast<double>(value.integer) / 1e9);
    if (name == "input_sizes") call.shape = shape_of(first);
    if (name == "input_dtypes") call.shape += " " + printable(first.text);
    if (name == "is_p2p") call.is_between_two = value.integer != 0;
    // Gloo does not keep the state up to date.
    call.is_over |=
        call.backend == "gloo" ? name == "retired" && value.integer != 0 : name == "state" && value.text == "completed";
  }

  FlightRecord record;
  bool has_entries = false;

 private:
  void take_ranks(std::string_view list) {
    static const RE2 number{R"((\d{1,6}))"};
    re2::StringPiece rest{list.data(), list.size()};
    std::vector<int>& ranks = record.groups[group_].ranks;
    ranks.clear();
    for (int rank = 0; RE2::FindAndConsume(&rest, number, &rank);) ranks.push_back(rank);
  }

  std::string group_;
};

std::optional<FlightRecord> read_dump(const Path& file) {
  static const RE2 named{R"((?:.*(?:trace|dump|rank|flight|fr).*[_.-]|.*rank)(\d{1,6}))"};
  int rank = 0;
  if (!RE2::FullMatch(file.filename().native(), named, &rank)) return std::nullopt;
  const auto status = file_status(file);
  if (!status || !S_ISREG(status->st_mode) || std::cmp_greater(status->st_size, max_dump_bytes)) return std::nullopt;
  auto record = parse_flight_dump(read_file(file, max_dump_bytes).value_or(""));
  if (!record) return std::nullopt;
  record->rank = rank;
  record->dumped = modified_time(*status);
  return record;
}

std::vector<FlightRecord> dumps_in(const Path& folder) {
  std::map<int, FlightRecord> by_rank;
  for (const auto& entry : list_folder_or_nothing(folder)) {
    auto record = read_dump(entry.path());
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
  // What went wrong is at the end of those that are over.
  std::vector<Collective>& calls = visitor.record.calls;
  const auto waiting = std::ranges::find(calls, false, &Collective::is_over);
  calls.erase(calls.begin(), waiting - std::min<std::ptrdiff_t>(waiting - calls.begin(), max_calls_kept));
  calls.shrink_to_fit();
  return std::move(visitor.record);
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
