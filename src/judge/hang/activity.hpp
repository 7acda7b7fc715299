#pragma once

#include <set>

#include "judge/hang/background.hpp"

namespace trainsitter {

// Compares close looks at a job that is not stepping, to tell for how long it has done no work.
class ActivityTracker {
 public:
  // Takes routine looks too. A new `last_progress` begins a new stall.
  void observe(TreeSnapshot snapshot, Time last_progress);

  // Up to the last look, in the stall that began then.
  Quiet quiet(Time last_progress) const { return stall_ && stall_->began == last_progress ? stall_->quiet : Quiet{}; }

 private:
  struct Stall {
    Time began;
    TreeSnapshot first_look;
    TreeSnapshot last_look;
    double spare_bytes = 0;
    std::set<std::size_t> places_left;  // Hashes of a process and a stack that it has since moved on from.
    Quiet quiet;
  };

  Activity activity_until(const TreeSnapshot& now, std::set<int>& busy);
  bool moves_data(double bytes, const TreeSnapshot& now);

  BackgroundWork background_;
  std::optional<Stall> stall_;
};

// What holds for the machines together.
Quiet combine(const Quiet& one, const Quiet& other);

}  // namespace trainsitter
