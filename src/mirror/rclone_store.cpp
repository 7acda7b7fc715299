#include <re2/re2.h>
#include <sys/mman.h>

#include "base/secrets.hpp"
#include "base/text.hpp"
#include "host/helper_process.hpp"
#include "mirror/store.hpp"
#include "model/json.hpp"

namespace trainsitter {
namespace {

// The destination reaches rclone as an alias in its environment, so no process list shows it.
constexpr std::string_view alias = "trainsittermirror:";
constexpr int status_of_no_folder = 3;
constexpr int status_of_no_file = 4;

std::string all_of(const Fd& file) { return read_file(fmt::format("/proc/self/fd/{}", file.get())).value_or(""); }

// Follows rclone's log, which is a line of JSON for each message.
class RcloneLog {
 public:
  int fd() const { return file_.get(); }

  void read_on() {
    std::string buffer(std::size_t{1} << 18, '\0');
    std::string_view text = read_at(file_.get(), buffer, done_).value_or("");
    text = text.substr(0, text.rfind('\n') + 1);
    done_ += text.size();
    for (const std::string_view line : split(text, '\n')) {
      const Json entry = parse_object(line);
      if (const auto sent = member_as<std::uint64_t>(member(entry, "stats"), "bytes")) {
        bytes = *sent;
      } else if (!line.empty()) {
        last_message = member_as<std::string>(entry, "msg").value_or(std::string{line});
      }
    }
  }

  std::uint64_t bytes = 0;
  std::string last_message;

 private:
  Fd file_{::memfd_create("log", MFD_CLOEXEC)};
  std::uint64_t done_ = 0;
};

// A mirror at one of the user's rclone remotes.
class RcloneStore : public MirrorStore {
 public:
  explicit RcloneStore(std::string destination) : destination_{std::move(destination)} {}

  Result<std::optional<std::string>> read(const std::string& name) const override {
    auto text = call({"cat", there(name)});
    if (!text && text.error().number != ENOENT) return std::unexpected(text.error());
    // To a bucket, a file that is not there is an empty folder.
    if (!text || text->empty()) return std::nullopt;
    return std::move(*text);
  }

  Result<> write(const std::string& name, std::string_view text) const override {
    return outcome_of(call({"rcat", "--size", std::to_string(text.size()), there(name)}, text));
  }

  Result<> send(const Path& from, std::span<const std::string> names, const std::string& folder,
                const TransferWatch& watch) const override {
    // A log may grow meanwhile.
    return outcome_of(call({"copy", "--files-from-raw", "-", "--no-traverse", "--copy-links",
                            "--local-no-check-updated", real_path(from), there(folder)},
                           lines_of(names), watch));
  }

  Result<> fetch(const std::string& folder, const Path& to, const TransferWatch& watch) const override {
    return unless_absent(call({"copy", there(folder), real_path(to)}, "", watch));
  }

  Result<> remove(std::span<const std::string> names) const override {
    return unless_absent(call({"delete", "--files-from-raw", "-", "--no-traverse", there("")}, lines_of(names)));
  }

 private:
  static Result<> outcome_of(const Result<std::string>& result) {
    return result ? Result<>{} : std::unexpected(result.error());
  }
  static std::string there(const std::string& name) { return std::string{alias} + name; }
  static std::string lines_of(std::span<const std::string> names) { return join(names, "\n") + "\n"; }
  static Result<> unless_absent(const Result<std::string>& result) {
    return !result && result.error().number == ENOENT ? Result<>{} : outcome_of(result);
  }

  std::string without_credentials(std::string message) const {
    static const RE2 parameter{R"re(=\s*(?:"([^"]{4,})"|'([^']{4,})'|([^,:"']{4,})))re"};
    re2::StringPiece rest{destination_};
    for (std::string values[3]; RE2::FindAndConsume(&rest, parameter, &values[0], &values[1], &values[2]);)
      message = without(std::move(message), values);
    return printable(mask_secrets(message), 400);
  }

  // Without a watch, it must end within a minute. The error's number is ENOENT if what it names is not there.
  Result<std::string> call(std::vector<std::string> words, std::string_view input = "",
                           const TransferWatch& watch = {}) const {
    const Fd in{::memfd_create("input", MFD_CLOEXEC)};
    const Fd out{::memfd_create("output", MFD_CLOEXEC)};
    RcloneLog log;
    if (!in || !out || !write_all(in.get(), input)) return fail_system("prepare", "rclone");
    ::lseek(in.get(), 0, SEEK_SET);
    words.insert(words.begin(), {"rclone", "--use-json-log", "--stats=500ms", "--stats-log-level=NOTICE", "--retries=1",
                                 "--low-level-retries=3", "--contimeout=15s", "--timeout=2m", "--ask-password=false",
                                 "--progress=false", "--interactive=false", "--dry-run=false"});
    const auto rclone = spawn({.command = words,
                               .environment = {{"RCLONE_CONFIG_TRAINSITTERMIRROR_TYPE", "alias"},
                                               {"RCLONE_CONFIG_TRAINSITTERMIRROR_REMOTE", destination_}},
                               .descriptors = {{0, in.get()}, {1, out.get()}, {2, log.fd()}},
                               .own_session = true,
                               .dies_with_us = true});
    if (!rclone && rclone.error().number == ENOENT)
      return fail("rclone is not on the PATH; install it, as with `apt install rclone`, and set up the remote");
    if (!rclone) return std::unexpected(rclone.error());
    const Time deadline = steady_now() + Seconds{60};
    std::optional<int> status;
    while (!(status = reap_within(rclone->pid, Seconds{0.1}))) {
      log.read_on();
      if (watch ? watch(log.bytes) : steady_now() < deadline) continue;
      end_helper(*rclone);
      return fail("{}", watch ? "the copy was called off" : "rclone had no answer within a minute");
    }
    const int code = exit_of(*status).status;
    if (code == 0) return all_of(out);
    log.read_on();
    const bool is_absent = code == status_of_no_folder || code == status_of_no_file;
    return std::unexpected(Error{"rclone says: " + without_credentials(log.last_message), is_absent ? ENOENT : 0});
  }

  std::string destination_;
};

}  // namespace

std::unique_ptr<MirrorStore> open_rclone_store(std::string destination) {
  return std::make_unique<RcloneStore>(std::move(destination));
}

}  // namespace trainsitter
