#include "store/checkpoint_record.hpp"

#include "base/text.hpp"
#include "model/json_fields.hpp"
#include "store/append_file.hpp"

namespace trainsitter {

void list_fields(CommandIdentity& command, auto field) {
  field("words", command.words);
  field("directory", command.directory);
  field("array_task", command.array_task);
}

void list_fields(CheckpointRecord& record, auto field) {
  field("command", record.command);
  field("folder", record.folder);
  field("started", record.started);
  field("fresh", record.is_fresh);
  field("continues", record.continues);
}

namespace {

constexpr std::string_view record_file = "checkpoints.jsonl";
constexpr std::string_view links_folder = "checkpoint-records";

// Not made fit to print, since it is compared with what is on the disk.
std::string exact_text(const Json& line, std::string_view key) {
  return member_as<std::string>(line, key).value_or("");
}

std::string lines_of(std::span<const Claim> claims) {
  std::string text;
  for (const Claim& claim : claims) {
    text += to_text({{"path", claim.path},
                     {"series", claim.series},
                     {"written", json_of(claim.written)},
                     {"basis", name_of(claim.basis)},
                     {"is_timed", claim.is_timed}}) +
            "\n";
  }
  return text;
}

void take_line(const Json& line, CheckpointRecord& record) {
  if (const auto basis = member_as<Basis>(line, "basis")) {
    record.claims.push_back({exact_text(line, "path"), exact_text(line, "series"),
                             member_as<Time>(line, "written").value_or(Time{}), *basis,
                             member_as<bool>(line, "is_timed").value_or(false)});
  } else if (member(line, "sources").is_object()) {
    record.sources = counts_in(member(line, "sources"));
  } else if (member(line, "spare").is_string()) {
    record.spare = {exact_text(line, "spare"), exact_text(line, "origin")};
  }
}

}  // namespace

CommandIdentity as_stored(const CommandIdentity& command) {
  return fields_from<CommandIdentity>(parse_object(to_text(fields_json(command))));
}

Result<> begin_checkpoint_record(const Path& run, const CheckpointRecord& record, const Path& state_folder) {
  const std::string lines = to_text(fields_json(record)) + "\n" + to_text({{"sources", record.sources}}) + "\n";
  auto written = replace_file(run / record_file, lines + lines_of(record.claims));
  if (!written || state_folder.empty()) return written;
  std::error_code ignored;
  const Path real = real_path(run);
  std::filesystem::create_directories(state_folder / links_folder, ignored);
  std::filesystem::create_symlink(real, state_folder / links_folder / fmt::format("{:x}", StringHash{}(real.native())),
                                  ignored);
  return {};
}

Result<> append_claims(const Path& run, std::span<const Claim> claims) {
  return AppendFile{run / record_file}.append(lines_of(claims));
}

Result<> append_spare(const Path& run, const Spare& spare) {
  return AppendFile{run / record_file}.append(to_text({{"spare", spare.folder}, {"origin", spare.origin}}) + "\n");
}

bool CheckpointRecords::read_on(const Path& run) {
  std::optional<std::uint64_t>& done = bytes_read_.try_emplace(run, 0).first->second;
  const auto status = done ? file_status(run / record_file) : fail("");
  if (!status || std::cmp_less_equal(status->st_size, *done)) return false;
  std::string text;
  std::ignore = read_in_pieces(run / record_file, [&](std::string_view piece) { text += piece; }, *done);
  text.resize(text.rfind('\n') + 1);
  for (const std::string_view line : split(text, '\n')) {
    if (line.empty()) continue;
    if (const auto known = records_.find(run); known != records_.end()) {
      take_line(parse_object(line), known->second);
      continue;
    }
    auto record = fields_from<CheckpointRecord>(parse_object(line));
    if (record.folder.empty() || !(is_within(record.folder, folder_) || is_within(folder_, record.folder))) {
      done.reset();
      return false;
    }
    record.run = run;
    records_[run] = std::move(record);
  }
  *done += text.size();
  return !text.empty();
}

bool CheckpointRecords::refresh() {
  bool has_news = false;
  for (const auto& entry : list_folder_or_nothing(real_path(runs_folder_))) has_news |= read_on(entry.path());
  if (state_folder_.empty()) return has_news;
  for (const auto& entry : list_folder_or_nothing(state_folder_ / links_folder)) {
    if (links_elsewhere_.contains(entry.path().native())) continue;
    const Path run = link_target(entry.path());
    const auto status = bytes_read_.contains(run) ? Result<struct stat>{} : file_status(run);
    if (!status && status.error().number == ENOENT) ::unlink(entry.path().c_str());
    if (!status) continue;
    has_news |= read_on(run);
    if (!bytes_read_.at(run)) links_elsewhere_.insert(entry.path());
  }
  return has_news;
}

}  // namespace trainsitter
