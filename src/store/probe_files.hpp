#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "model/probe_facts.hpp"
#include "model/snapshot.hpp"

// What passes between us and the Python code in a job: python/hook and python/trainsitter.
namespace trainsitter {

inline constexpr std::string_view traces_folder = "traces";
inline constexpr std::string_view logged_metrics_file = "metrics.jsonl";

struct ProfileOptions {
  std::int64_t steps = 3;
  bool stacks = false;
};

struct ProfileSchedule {
  std::int64_t every = 0;
  bool counts_epochs = false;
};

struct ProbeSettings {
  ProfileOptions profile;
  std::optional<ProfileSchedule> schedule;  // One of steps is for the probe to keep.
  bool restarts = false;
  bool hands_over = false;  // It gives a framework its checkpoint.
  Seconds grace{0};         // For a save at a SIGTERM.
  std::vector<std::string> continues;
  bool checks_tensors = false;
};

// Its presence turns the hook's probe on.
Result<> enable_probe(const Path& folder, const ProbeSettings& settings);
// The probe's record of the loop that last saved that real path, as text. Empty if it has none.
std::string loop_that_saved(const Path& folder, const std::string& checkpoint);
Result<> note_loop_that_saved(const Path& folder, const std::string& checkpoint, Time time, std::string_view loop);

inline Path probe_facts_in(const Path& folder) { return folder / "hook/facts"; }
Result<> write_probe_orders(const Path& folder, const ProbeOrders& orders);
// It has no effect if a rank has given up first.
void agree_on_step(const Path& folder, std::int64_t order, std::int64_t step);
// The checksum of each of the job's own modules.
std::map<std::string, std::int64_t> read_imported_sources(const Path& folder);
bool has_probe(const Path& folder);

struct ProbeStatus {
  int pid = 0;
  std::int64_t steps = 0;
  std::int64_t parameters = 0;

  bool operator==(const ProbeStatus&) const = default;
};
std::optional<ProbeStatus> read_probe_status(const Path& folder);

// The part of a step in which that process has stayed for some seconds, if the probe knows it well.
std::optional<StepPart> read_step_part(const Path& folder, int pid);

// A SIGTERM or SIGINT that a Python handler has taken.
struct CaughtSignal {
  int pid = 0;
  int number = 0;
  Time time;
  int family = 0;  // How many children of its parent were alive, itself included.
};
std::vector<CaughtSignal> read_caught_signals(const Path& folder);

// Has the hook note what the job writes in that folder, which costs it a little at each audited event.
Result<> watch_writes_in(const Path& folder, const Path& watched);
struct NotedWrites {
  std::set<std::string> files;
  std::set<std::string> folders;
};
NotedWrites read_noted_writes(const Path& folder);

// Returns the request's id.
Result<std::string> request_profile(const Path& folder, const ProfileOptions& options);
std::string profile_request_id(const Path& folder);

struct ProbeAnswer {
  std::string folder;  // Under traces/.
  std::string error;
  int ranks = 1;
};
// One for each rank that has answered.
std::vector<ProbeAnswer> probe_answers(const Path& folder, const std::string& id);

}  // namespace trainsitter
