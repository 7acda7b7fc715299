#pragma once

#include <memory>

#include "base/error.hpp"
#include "host/signal_queue.hpp"
#include "present/view/screen.hpp"

namespace trainsitter {

enum class Key : std::uint8_t {
  none,
  quit,
  help,
  log_scale,
  next_page,
  previous_page,
  back,
  up,
  down,
  open,
  resized,
  other
};

// The whole terminal, until it is given back as it was.
class Terminal {
 public:
  static Result<std::unique_ptr<Terminal>> open();
  Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  static Screen blank();
  static void show(const Screen& screen);
  // A signal to end, or a terminal that is gone, counts as `quit`.
  Key wait_for_key(Time until);

 private:
  SignalQueue signals_;
};

}  // namespace trainsitter
