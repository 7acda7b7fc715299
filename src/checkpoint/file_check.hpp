#pragma once

#include "checkpoint/inspection.hpp"

namespace trainsitter {

// Opens a file for the length of one check.
Checked<> with_file(const Path& path, const std::function<Checked<>(const FileSpan&)>& check);

// Checks all that the file's format allows. One that is not a state file or JSON is passed.
Checked<> check_file(const Path& name, const FileSpan& file, const Inspection& inspection, Facts& facts);

}  // namespace trainsitter
