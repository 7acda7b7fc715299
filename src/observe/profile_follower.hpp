#pragma once

#include <atomic>
#include <future>
#include <set>

#include "model/trace.hpp"
#include "store/probe_files.hpp"
#include "store/series_writer.hpp"

namespace trainsitter {

// Keeps the probe's schedule of epochs, and turns each trace that the job leaves into series.
class ProfileFollower {
 public:
  ProfileFollower(Path folder, ProfileOptions options, std::optional<ProfileSchedule> schedule);
  ~ProfileFollower() { gives_up_ = true; }

  void take_parameters(SeriesWriter& writer, Time now);
  void note_epoch(double epoch);
  // Returns a line to tell when a trace has been summed up. It reads in the background.
  std::optional<std::string> tend_traces(SeriesWriter& writer, Time now);
  bool is_reading() const { return reading_.valid(); }

  std::optional<std::int64_t> parameters() const { return status_ ? std::optional{status_->parameters} : std::nullopt; }

 private:
  std::optional<Path> next_trace();

  Path folder_;
  ProfileOptions options_;
  std::optional<ProfileSchedule> schedule_;
  bool has_probe_;
  std::optional<ProbeStatus> status_;
  std::optional<double> round_of_epochs_;
  std::set<Path> seen_;
  std::atomic<bool> gives_up_ = false;
  std::future<Result<TraceSummary>> reading_;
};

}  // namespace trainsitter
