#pragma once

#include <optional>
#include <string>
#include <vector>

// What the stand-in drivers answer. It is the file of "key=value" lines that STAND_IN_SCRIPT names, as it is at each
// call. A value of "hang", "crash", "sleep N" or "error N" makes the call do that, and a missing key is "not
// supported".
namespace stand_in {

struct Answer {
  int error = 0;
  std::string text;

  std::vector<unsigned long long> numbers() const;
  unsigned long long number() const { return numbers().at(0); }
};

Answer answer(const std::string& key);

// The two libraries tell each other through this variable that a copy is under way.
inline constexpr const char* copying_variable = "STAND_IN_COPYING";

}  // namespace stand_in
