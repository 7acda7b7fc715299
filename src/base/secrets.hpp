#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace trainsitter {

// Replaces with "***" the value of anything named like a key, token, password or signature, a URL's user part, and
// tokens and webhook URLs of well-known forms. Call it before cutting a text short. Calling it again changes nothing.
std::string mask_secrets(std::string_view text);

// The same for a command line, where a flag's value can be the next word.
std::vector<std::string> mask_secrets(std::span<const std::string> command);

// The same for a finding or a failure.
template <typename Report>
Report with_secrets_masked(Report report) {
  for (std::string* text : {&report.message, &report.evidence, &report.advice}) *text = mask_secrets(*text);
  if constexpr (requires { report.cleared; }) {
    if (report.cleared) report.cleared = mask_secrets(*report.cleared);
  }
  return report;
}

// Replaces each of those with "***".
std::string without(std::string text, std::span<const std::string> secrets);

// Compares a masked command with a stored one, which an earlier release may have masked by other rules.
bool is_same_command(std::span<const std::string> stored, std::span<const std::string> masked);

}  // namespace trainsitter
