#pragma once

#include "judge/failure/signature_matcher.hpp"

namespace trainsitter {

// Follows what a job runs on and what it is doing, as far as its output shows.
class JobContext {
 public:
  void read(const LineMatch& match) {
    of_output_.add(match.of_output);
    const bool launches = match.signature != nullptr && match.signature->proof == Proof::launch;
    if (launches || !match.of_stage.empty()) stage_ = match.of_stage;
    ++lines_since_other_bar_;
  }
  void note_step() { stage_ = {}; }
  void note_other_bar() { lines_since_other_bar_ = 0; }

  Contexts of_output() const { return of_output_; }
  Contexts stage() const { return stage_; }
  // Whether a bar that counts no steps was about the last thing to move.
  bool follows_other_bar() const { return lines_since_other_bar_ <= 3; }

 private:
  Contexts of_output_;
  Contexts stage_;
  std::int64_t lines_since_other_bar_ = 1000;
};

}  // namespace trainsitter
