#include "checkpoint/spare.hpp"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>

#include <thread>

#include "checkpoint/set_aside.hpp"

namespace trainsitter {
namespace {

// The job's own saves and reads come first.
Result<> copy_slowly(const Fd& from, const Fd& to, const std::function<bool()>& goes_on) {
  constexpr double bytes_per_second = 256e6;
  constexpr std::size_t piece = std::size_t{8} << 20;
  Time due = steady_now();
  for (ssize_t size = 0; (size = ::sendfile(to.get(), from.get(), nullptr, piece)) != 0;) {
    if (size < 0) return fail_system("copy", "it");
    if (!goes_on()) return fail("the copy was called off");
    due += Seconds{static_cast<double>(size) / bytes_per_second};
    std::this_thread::sleep_for(due - steady_now());
  }
  return ::fsync(to.get()) == 0 ? Result<>{} : fail_system("copy", "it");
}

Result<> duplicate(const Path& source, const Path& target, const SpareRequest& request) {
  std::error_code ignored;
  std::filesystem::create_directories(target.parent_path(), ignored);
  const auto from = open_file(source, O_RDONLY);
  if (!from) return std::unexpected(from.error());
  struct stat status{};
  const auto to = open_file(target, O_WRONLY | O_CREAT | O_EXCL);
  if (!to || ::fstat(from->get(), &status) != 0) return fail_system("create", target.native());
  ::fchmod(to->get(), status.st_mode & ALLPERMS);
  if (::ioctl(to->get(), FICLONE, from->get()) != 0) {
    const Path link = target.native() + ".link";
    if (request.may_link && ::linkat(AT_FDCWD, source.c_str(), AT_FDCWD, link.c_str(), AT_SYMLINK_FOLLOW) == 0)
      return ::rename(link.c_str(), target.c_str()) == 0 ? Result<>{} : fail_system("create", target.native());
    if (!request.may_copy) return fail("there is too little room for a copy");
    if (auto copied = copy_slowly(*from, *to, request.goes_on); !copied) return copied;
  }
  const timespec times[] = {status.st_atim, status.st_mtim};
  return ::futimens(to->get(), times) == 0 ? Result<>{} : fail_system("create", target.native());
}

Result<Spare> make_in(const Path& storage, const Checkpoint& checkpoint, const SpareRequest& request) {
  std::error_code ignored;
  std::string folder = std::filesystem::absolute(storage, ignored) / ".spare-XXXXXX";
  std::filesystem::create_directories(storage, ignored);
  if (::mkdtemp(folder.data()) == nullptr) return fail_system("create", "a folder in " + storage.native());
  Spare spare{folder, std::filesystem::absolute(checkpoint.path, ignored).lexically_normal()};
  Result<> made;
  for (const CheckpointFile& file : checkpoint.files) {
    if (made)
      made = duplicate(checkpoint.path_of(file), Path{checkpoint.is_folder ? spare.path() : spare.folder} / file.name,
                       request);
  }
  if (made && relisted(checkpoint).files != checkpoint.files) made = fail("it changed meanwhile");
  if (made) return spare;
  remove_spare(spare);
  return std::unexpected(made.error());
}

}  // namespace

Result<Spare> make_spare(const Checkpoint& checkpoint, const SpareRequest& request) {
  std::vector<Path> places = storage_for(checkpoint.folder(), request.run_folder);
  // It is quickest to make, and to put back, on the same file system; and that is the one whose room is known.
  const auto own = file_status(checkpoint.path);
  std::erase_if(places, [&](const Path& place) {
    const auto status = file_status(is_present(place) ? place : place.parent_path());
    return !own || !status || status->st_dev != own->st_dev;
  });
  std::error_code ignored;
  const bool has_room_elsewhere =
      !request.run_folder.empty() &&
      std::filesystem::space(request.run_folder, ignored).available / 4 > checkpoint.bytes();
  Result<Spare> spare = fail("there is no place for it with ample room");
  for (const Path& place : places) {
    if (!spare && request.goes_on()) spare = make_in(place, checkpoint, request);
  }
  if (places.empty() && has_room_elsewhere)
    return make_in(request.run_folder, checkpoint, {.may_copy = true, .goes_on = request.goes_on});
  return spare;
}

void remove_spare(const Spare& spare) {
  std::error_code ignored;
  // Its place is read from a record, which may be damaged.
  if (!Path{spare.folder}.filename().native().starts_with(".spare-")) return;
  std::filesystem::remove_all(spare.folder, ignored);
  if (Path{spare.folder}.parent_path().extension() == ".trainsitter") ::rmdir(Path{spare.folder}.parent_path().c_str());
}

Result<> restore_spare(const Spare& spare) {
  const auto parts = entries_of(spare.folder);
  if (!parts) return std::unexpected(parts.error());
  const Path folder = Path{spare.origin}.parent_path();
  for (const FolderEntry& part : *parts) {
    if (is_present(folder / part.name)) return fail("{} is in the way", (folder / part.name).native());
  }
  for (const FolderEntry& part : *parts) {
    if (::rename((Path{spare.folder} / part.name).c_str(), (folder / part.name).c_str()) != 0)
      return fail_system("put back", (folder / part.name).native());
  }
  remove_spare(spare);
  return {};
}

}  // namespace trainsitter
