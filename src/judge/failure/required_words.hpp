#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace trainsitter {

// Pieces of text of which every match of a valid RE2 pattern contains at least one, apart from case. They are as long
// as can be had; there are none if nothing is certain.
std::vector<std::string> required_words(std::string_view pattern);

}  // namespace trainsitter
