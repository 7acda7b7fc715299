#pragma once

#include <future>

#include "store/run_record.hpp"
#include "store/series_writer.hpp"

namespace trainsitter {

// Puts into a run's record what was run: the commit, the versions, and the hyperparameters of each trial.
class SetupRecorder {
 public:
  // `earlier` are the trials that the record had before this watcher.
  SetupRecorder(Path folder, bool reads_git, std::vector<Trial> earlier);

  // The record has the trials that this watcher's judge knows of.
  void fill(RunRecord& record);
  // TensorBoard keeps the first that it reads, so these are written once the job has told of them all.
  void tell_tensorboard(const RunRecord& record, SeriesWriter& writer, Time now);
  void close(RunRecord& record, SeriesWriter& writer, Time now);

 private:
  // What a process of the job has been given, at one time.
  struct Given {
    Time time;
    int attempt = 0;
    Hyperparameters values;
  };

  void read_notes();
  void keep_earlier_trials(std::vector<Trial>& trials) const;
  void apply(Hyperparameters& values, std::optional<Time> began, std::optional<Time> until) const;

  Path folder_;
  std::future<std::optional<GitState>> git_;
  std::vector<Trial> earlier_;
  Time began_ = steady_now();
  std::map<std::string, std::uint64_t> bytes_read_;
  std::vector<Given> given_;
  std::map<std::string, std::string> versions_;
  bool has_told_tensorboard_ = false;
};

}  // namespace trainsitter
