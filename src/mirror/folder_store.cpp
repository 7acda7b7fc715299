#include <sys/sendfile.h>

#include "mirror/store.hpp"

namespace trainsitter {
namespace {

// Copies files one after another, each under another name until it is whole.
class Copier {
 public:
  explicit Copier(const TransferWatch& watch) : watch_{watch} {}

  Result<> copy(const Path& source, const Path& target) {
    const auto from = open_file(source, O_RDONLY);
    struct stat status{};
    if (!from || ::fstat(from->get(), &status) != 0) return fail_system("read", source.native());
    const auto old = file_status(target);
    if (old && old->st_size == status.st_size && modified_time(*old) == modified_time(status)) return {};
    std::error_code ignored;
    std::filesystem::create_directories(target.parent_path(), ignored);
    const Path draft = target.native() + ".partial";
    auto copied = fill(draft, *from, status);
    if (copied && ::rename(draft.c_str(), target.c_str()) != 0) copied = fail_system("write", target.native());
    if (!copied) ::unlink(draft.c_str());
    return copied;
  }

 private:
  Result<> fill(const Path& draft, const Fd& from, const struct stat& status) {
    const auto to = open_file(draft, O_WRONLY | O_CREAT | O_TRUNC);
    if (!to) return std::unexpected(to.error());
    ::fchmod(to->get(), (status.st_mode & ACCESSPERMS) | S_IWUSR);
    constexpr off_t piece = off_t{8} << 20;
    for (off_t left = status.st_size; left > 0;) {
      const ssize_t size = ::sendfile(to->get(), from.get(), nullptr, static_cast<std::size_t>(std::min(left, piece)));
      if (size < 0) return fail_system("write", draft.native());
      if (size == 0) break;
      left -= size;
      done_ += static_cast<std::uint64_t>(size);
      if (!watch_(done_)) return fail("the copy was called off");
    }
    const timespec times[] = {status.st_atim, status.st_mtim};
    ::futimens(to->get(), times);
    return ::fsync(to->get()) == 0 ? Result<>{} : fail_system("write", draft.native());
  }

  const TransferWatch& watch_;
  std::uint64_t done_ = 0;
};

// A mirror on a file system that this machine has mounted.
class FolderStore : public MirrorStore {
 public:
  explicit FolderStore(Path root) : root_{std::move(root)} {}

  Result<std::optional<std::string>> read(const std::string& name) const override {
    auto text = read_file(root_ / name);
    if (!text && text.error().number == ENOENT) return std::nullopt;
    if (!text) return std::unexpected(text.error());
    return std::move(*text);
  }

  Result<> write(const std::string& name, std::string_view text) const override {
    const Path path = root_ / name;
    std::error_code error;
    std::filesystem::create_directories(path.parent_path(), error);
    if (error) return fail_system("create", path.parent_path().native(), error.value());
    return replace_file_through(path, [&](int fd) {
      auto written = write_all(fd, text);
      return !written || ::fsync(fd) == 0 ? written : fail_system("write", path.native());
    });
  }

  Result<> send(const Path& from, std::span<const std::string> names, const std::string& folder,
                const TransferWatch& watch) const override {
    Copier copier{watch};
    for (const std::string& name : names) {
      if (auto copied = copier.copy(from / name, root_ / folder / name); !copied) return copied;
    }
    return {};
  }

  Result<> fetch(const std::string& folder, const Path& to, const TransferWatch& watch) const override {
    Copier copier{watch};
    std::error_code error;
    const Path from = root_ / folder;
    for (std::filesystem::recursive_directory_iterator at{from, error}, end; !error && at != end; at.increment(error)) {
      if (is_folder(at->path())) continue;
      if (auto copied = copier.copy(at->path(), to / at->path().lexically_relative(from)); !copied) return copied;
    }
    return error && error.value() != ENOENT ? fail_system("read", from.native(), error.value()) : Result<>{};
  }

  Result<> remove(std::span<const std::string> names) const override {
    for (const std::string& name : names) {
      const Path path = root_ / name;
      ::unlink((path.native() + ".partial").c_str());
      if (::unlink(path.c_str()) != 0 && errno != ENOENT) return fail_system("delete", path.native());
      for (Path folder = path.parent_path(); folder != root_ && ::rmdir(folder.c_str()) == 0;)
        folder = folder.parent_path();
    }
    return {};
  }

 private:
  Path root_;
};

}  // namespace

std::unique_ptr<MirrorStore> open_folder_store(Path root) { return std::make_unique<FolderStore>(std::move(root)); }

}  // namespace trainsitter
