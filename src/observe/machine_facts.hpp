#pragma once

#include "base/files.hpp"
#include "gpu/gpu_reader.hpp"
#include "model/checkup.hpp"

namespace trainsitter {

// As a job started from here would find them. It will write in `folders`.
MachineFacts gather_machine_facts(std::span<const Path> folders, const Path& lease_folder, bool can_send_requests,
                                  const GpuReader::Remark& remark);

// A survey in which each process that is here has its owner.
GpuSurvey survey_with_owners(const GpuReader::Remark& remark);

}  // namespace trainsitter
