#pragma once

#include <optional>

#include "base/files.hpp"
#include "model/run_snapshot.hpp"

// What `stop`, `save` and `hold` ask of a run. They are files and not signals, so that they work from any machine that
// shares the run folder.
namespace trainsitter {

// The file is empty, so that it can be made on a full disk.
Result<> request_stop(const Path& folder, bool after_checkpoint);
bool stop_is_requested(const Path& folder);

// Returns the time by which its answer is known.
Result<Time> request_save(const Path& folder);
Result<> answer_save(const Path& folder, const AnswerSave& answer);
std::optional<AnswerSave> read_save_answer(const Path& folder);

// For a run that is to go on.
void withdraw_requests(const Path& folder);

Result<> hold_until(const Path& folder, Time until);

OwnerRequests read_owner_requests(const Path& folder, Time now);

}  // namespace trainsitter
