#pragma once

#include <span>
#include <string>

#include "host/process.hpp"

namespace trainsitter {

// Claims a run's name, command and working folder on this machine for as long as the descriptor is open. It is a
// socket with an abstract name, so it leaves no file and lapses by itself. The error's number is EADDRINUSE if
// another run holds the claim.
Result<Fd> claim_run(const std::string& name, std::span<const std::string> command);

// The same for the right to stop a process that we did not start.
Result<Fd> claim_process(const ProcessId& process);

// The same for being the one sampler that writes to a node's folder.
Result<Fd> claim_node(const Path& folder);

}  // namespace trainsitter
