#pragma once

#include <map>
#include <optional>

#include "base/fd.hpp"
#include "host/process.hpp"

namespace trainsitter {

// The job shares our process group, so that the terminal and the shell treat it as they would without us. A signal
// for the whole group, or for all of a Slurm step, has then reached it already, and one for us alone has not. The
// kernel does not say which it was, so an idle process in the group is asked whether it got the signal too.
class SignalWitness {
 public:
  // Forks, so make it before any thread, and with the signals blocked.
  SignalWitness();
  ~SignalWitness();

  // Nothing if the witness is gone.
  std::optional<bool> also_got(int signal);

 private:
  Fd socket_;
  std::optional<ProcessId> id_;
  std::map<int, Time> seen_;
};

}  // namespace trainsitter
