#pragma once

#include <map>
#include <string>
#include <vector>

namespace trainsitter {

std::vector<std::string> files_written_by(int pid);

// By any process on this machine that we may look into, with the pid of one that has it so.
std::map<std::string, int> files_open_for_writing();

}  // namespace trainsitter
