#pragma once

#include "model/waiting.hpp"
#include "present/style.hpp"

// Both stay under 2 kB, with the run that matters most first.
namespace trainsitter {

std::string wait_text(WaitEvent event, std::span<const AwaitedRun> runs, const Style& style);
std::string wait_json(WaitEvent event, int exit_status, std::span<const AwaitedRun> runs);

}  // namespace trainsitter
