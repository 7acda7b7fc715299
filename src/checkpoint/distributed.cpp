#include "checkpoint/distributed.hpp"

#include <map>
#include <set>

#include "checkpoint/file_check.hpp"
#include "checkpoint/torch_file.hpp"
#include "checkpoint/torch_index.hpp"
#include "checkpoint/zip_archive.hpp"

namespace trainsitter {
namespace {

struct PieceList final : PickleVisitor {
  struct Piece {
    std::uint64_t offset;
    std::uint64_t length;
    std::string_view tensor;
  };

  void on_item(const PickleValue& key, const PickleValue& value, std::size_t /*persistent_end*/) override {
    if (key.text == "fqn") tensor = value.text;
    if (key.text == "relative_path") file = value.text;
    is_whole &= key.text != "relative_path" || !file.empty();
    if (key.text == "offset" && value.kind == PickleValue::Kind::integer)
      offset = static_cast<std::uint64_t>(value.integer);
    if (key.text == "length" && !file.empty())
      pieces[std::string{std::exchange(file, {})}].push_back(
          {offset, static_cast<std::uint64_t>(value.integer), tensor});
    has_optimizer |= key.text.contains("optim") || key.text.contains("param_groups");
  }

  std::string_view file;
  std::string_view tensor;
  bool is_whole = true;
  std::uint64_t offset = 0;
  std::map<std::string, std::vector<Piece>> pieces;
  bool has_optimizer = false;
};

Checked<> check_pieces(const FileSpan& file, const std::vector<PieceList::Piece>& pieces, const Inspection& inspection,
                       Facts& facts) {
  for (const auto& [offset, length, tensor] : pieces) {
    if (!file.holds(offset, length)) return fault(Flaw::cut_short, "is cut short");
    if (inspection.depth == Depth::structure) continue;
    const FileSpan piece = file.part(offset, length);
    // Plain bytes, and what an extension has compressed, are no archives.
    const bool is_archive = piece.read(0, zip_magic.size()).value_or("") == zip_magic || read_zip_directory(piece);
    if (!is_archive) facts.unchecked = "some of its pieces are in a format that allows no check";
    if (auto checked = is_archive ? check_zip(piece, inspection, facts, tensor) : Checked<>{}; !checked) return checked;
  }
  return {};
}

Checked<> check_metadata(const Path& path, const CheckpointFile& metadata, const Inspection& inspection, Facts& facts) {
  if (metadata.size > 8 * max_pickle_bytes) {
    facts.unchecked = printable(metadata.name) + " is too large to read";
    return {};
  }
  const auto bytes = read_file(path, 8 * max_pickle_bytes);
  if (!bytes) return fault(Flaw::unreadable, "{}", printable(bytes.error().message));
  PieceList list;
  if (!walk_pickle(*bytes, list)) return fault(Flaw::cut_short, "{} is cut short or damaged", printable(metadata.name));
  if (!list.is_whole) facts.unchecked = printable(metadata.name) + " lists more pieces than can be followed";
  facts.has_optimizer |= list.has_optimizer;
  facts.verified |= !list.pieces.empty();
  for (const auto& entry : list.pieces) {
    if (entry.first.starts_with('/') || entry.first.contains("../"))
      return fault(Flaw::damaged, "{} points outside the checkpoint", printable(metadata.name));
    const auto checked = with_file(path.parent_path() / entry.first, [&](const FileSpan& file) {
      return check_pieces(file, entry.second, inspection, facts);
    });
    if (!checked) return fault(checked.error().flaw, "{} {}", printable(entry.first), checked.error().reason);
  }
  return {};
}

}  // namespace

Checked<> check_distributed(const Checkpoint& checkpoint, const Inspection& inspection, Facts& facts) {
  std::set<Path> described;
  for (const CheckpointFile& file : checkpoint.files) {
    const std::string_view name = file.last_part();
    if (name != ".metadata" && !(name.starts_with("__") && name.ends_with(".metadata"))) continue;
    if (auto checked = check_metadata(checkpoint.path_of(file), file, inspection, facts); !checked) return checked;
    described.insert(Path{file.name}.parent_path());
  }
  for (const CheckpointFile& file : checkpoint.files) {
    if (file.name.ends_with(".distcp") && !described.contains(Path{file.name}.parent_path())) {
      return fault(Flaw::missing, "{}, which is written last, is missing",
                   printable((Path{file.name}.parent_path() / ".metadata").native()));
    }
  }
  return {};
}

}  // namespace trainsitter
