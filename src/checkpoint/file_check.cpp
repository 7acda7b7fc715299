#include "checkpoint/file_check.hpp"

#include "base/text.hpp"
#include "checkpoint/file_names.hpp"
#include "checkpoint/hdf5.hpp"
#include "checkpoint/safetensors.hpp"
#include "checkpoint/torch_file.hpp"
#include "checkpoint/zip_archive.hpp"

namespace trainsitter {
namespace {

// Not parsed, since trainers write NaN into it, which is not JSON.
Checked<> check_json(const FileSpan& file, const Inspection& inspection) {
  constexpr std::uint64_t largest_for_a_quick_look = 1 << 20;
  if (inspection.depth == Depth::structure && file.size() > largest_for_a_quick_look) return {};
  std::int64_t depth = 0;
  bool in_string = false;
  bool escaped = false;
  bool has_zeros = false;
  auto streamed = file.stream(inspection, [&](std::string_view piece) {
    has_zeros |= piece.contains('\0');
    for (const char c : piece) {
      if (!in_string) depth += static_cast<int>(c == '{' || c == '[') - static_cast<int>(c == '}' || c == ']');
      in_string ^= c == '"' && !escaped;
      escaped = !escaped && c == '\\';
    }
  });
  if (!streamed) return streamed;
  if (has_zeros) return fault(Flaw::damaged, "is not JSON");
  if (depth != 0 || in_string) return fault(Flaw::cut_short, "is cut short");
  return {};
}

}  // namespace

Checked<> with_file(const Path& path, const std::function<Checked<>(const FileSpan&)>& check) {
  const auto fd = open_file(path, O_RDONLY | O_NONBLOCK);
  if (!fd && fd.error().number == ENOENT) return fault(Flaw::missing, "is missing");
  struct stat status{};
  if (!fd || ::fstat(fd->get(), &status) != 0) {
    return fault(Flaw::unreadable, "cannot be read: {}",
                 std::generic_category().message(fd ? errno : fd.error().number));
  }
  ::posix_fadvise(fd->get(), 0, 0, POSIX_FADV_SEQUENTIAL);
  return check(FileSpan{fd->get(), 0, static_cast<std::uint64_t>(status.st_size)});
}

Checked<> check_file(const Path& name, const FileSpan& file, const Inspection& inspection, Facts& facts) {
  const std::string extension = lowercase(name.extension().native());
  if (!is_state_file(name.filename().native()) && extension != ".json") return {};
  if (file.size() == 0) return fault(Flaw::cut_short, "is empty");
  if (extension == ".json") return check_json(file, inspection);
  if (extension == ".safetensors") return check_safetensors(file, inspection, facts);

  const auto start = file.read(0, std::min<std::uint64_t>(file.size(), 64));
  if (!start) return std::unexpected(start.error());
  if (start->starts_with(zip_magic) || zip_magic.starts_with(*start))
    return check_zip(file, inspection, facts, name.stem().native());
  if (start->starts_with(legacy_torch_magic)) return check_legacy_torch(file, inspection, facts);
  if (start->starts_with(hdf5_magic)) {
    facts.unchecked = "is HDF5, of which only the length and Keras's weights can be checked";
    return check_hdf5(file, inspection, facts);
  }
  if (start->starts_with("version https://git-lfs"))
    return fault(Flaw::damaged, "is a Git LFS pointer, not the file itself");
  // Raw arrays may begin with anything, but the formats that go by these other names never begin with zeros.
  const bool zeroed = extension != ".bin" && start->find_first_not_of('\0') == std::string::npos;
  if (zeroed || extension == ".keras" || (!is_one_of(extension, {".bin", ".tar"}) && read_zip_directory(file)))
    return fault(Flaw::damaged, "has a damaged beginning");
  if (start->starts_with('\x80') && extension == ".pkl" && file.read(file.size() - 1, 1).value_or(".") != ".") {
    return fault(Flaw::cut_short, "is cut short");
  }
  facts.is_of_unknown_format |= !start->starts_with('\x80');
  // Small pickles beside the weights, such as a random state, say little about the checkpoint.
  constexpr std::uint64_t small = 1 << 16;
  if (file.size() > small || extension != ".pkl") facts.unchecked = "is in a format that allows no check";
  return {};
}

}  // namespace trainsitter
