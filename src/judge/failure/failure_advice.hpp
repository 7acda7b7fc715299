#pragma once

#include "model/signature.hpp"
#include "model/verdict.hpp"

namespace trainsitter {

// The cause's own wording, advice and restart policy, with no evidence yet.
Failure failure_of(Cause cause);

// The same for a signature, in the words of those of its cases that hold.
Failure failure_by(const Signature& signature, Contexts contexts);

// For a job whose exit status cannot be seen. Nothing unless it is known to have had steps left.
std::optional<Failure> failure_of_early_end(const Progress& progress);

}  // namespace trainsitter
