#pragma once

#include "checkpoint/shelf.hpp"
#include "model/job_control.hpp"

namespace trainsitter {

// Chooses the newest good checkpoint, and moves those after it where a framework's own resume cannot pick them.
Resume prepare_resume(Shelf shelf, const ResumeRequest& request, const Inspection& inspection);

}  // namespace trainsitter
