#pragma once

#include "checkpoint/inspection.hpp"

namespace trainsitter {

inline constexpr std::string_view legacy_torch_magic = "\x80\x02\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19";

// Any zip archive, with a closer look at those of torch.save and Keras.
Checked<> check_zip(const FileSpan& file, const Inspection& inspection, Facts& facts, std::string_view name);

// What torch.save wrote before it used zip.
Checked<> check_legacy_torch(const FileSpan& file, const Inspection& inspection, Facts& facts);

}  // namespace trainsitter
