#pragma once

#include <map>

#include "base/files.hpp"
#include "model/run_snapshot.hpp"

namespace trainsitter {

// Has the probe in each rank, on any node, dump its flight recorder while a step is late, and reads the dumps.
class FlightCollector {
 public:
  explicit FlightCollector(Path run_folder) : run_{std::move(run_folder)} {}

  void begin_attempt(int attempt);
  // Call it each second. It returns the dumps of the present silence when they have changed.
  std::optional<std::vector<FlightRecord>> tick(const TrainingStatus& training, Time now);
  // Replaces a failure of the attempt that has ended, if its last dumps know better.
  void explain(Failure& failure, const TrainingStatus& training, Time attempt_began) const;

 private:
  struct Dump {
    Time written;
    FlightRecord record;
  };
  using Dumps = std::map<Path, Dump>;

  struct Silence {
    Time began;
    Time first_asked;
    Time last_asked;
    Time next_request;
    std::int64_t request = 0;
    std::int64_t request_before = 0;  // A slow rank may only just have answered that one.
    Time folder_changed;
    Dumps dumps;
    bool has_news = false;
  };

  Path folder_of(int attempt) const { return run_ / "hook/flight" / std::to_string(attempt); }
  void ask(Time now);
  void remove_dumps_before(Time time) const;
  // Returns whether any has changed.
  bool refresh(Dumps& dumps) const;
  // Empty if a rank has two, since those are of several jobs.
  static std::vector<FlightRecord> records_of(const Dumps& dumps, const std::function<bool(const Dump&)>& is_current);

  Path run_;
  int attempt_ = 0;
  std::optional<Silence> silence_;
};

}  // namespace trainsitter
