#pragma once

#include <memory>
#include <string_view>

#include "model/signature.hpp"

namespace trainsitter {

// What the signatures make of one line. Of several that match, the first counts.
struct LineMatch {
  const Signature* signature = nullptr;
  const Signature* finding = nullptr;
  // The contexts that the line shows, by where they hold.
  Contexts of_traceback;
  Contexts of_stage;
  Contexts of_output;
};

// Matches lines against the user's signatures, and then the built-in ones. Its matches point into it.
class SignatureMatcher {
 public:
  explicit SignatureMatcher(std::vector<Signature> of_user = {}) : of_user_{std::move(of_user)} {}

  LineMatch match(std::string_view line);

 private:
  class Table;

  std::vector<Signature> of_user_;
  std::shared_ptr<const Table> user_table_;  // Made at the first line, since many sources have no text.
  std::vector<int> found_;
};

}  // namespace trainsitter
