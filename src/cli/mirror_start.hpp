#pragma once

#include "cli/settings.hpp"
#include "scheduler/continuation.hpp"
#include "store/checkpoint_record.hpp"

// What `run` does with its mirror before the job starts, and how the other commands read one.
namespace trainsitter {

struct MirrorStart {
  std::optional<EarlierRun> run;  // It goes on, and its folder and checkpoints are on this machine now.
  bool has_finished = false;      // Then nothing has been claimed or restored.
};

// Claims the mirror for this process. `own` is the run that is known to go on, if one is.
Result<MirrorStart> take_up_mirror(const Settings& settings, const CommandIdentity& command, const std::string& name,
                                   const std::optional<EarlierRun>& own);

// For a word that names a remote mirror, a local folder with a copy of its run. Any other word stays as it is.
Result<std::string> with_mirror_fetched(const std::string& word);

}  // namespace trainsitter
