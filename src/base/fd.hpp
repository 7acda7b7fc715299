#pragma once

#include <unistd.h>

#include <utility>

namespace trainsitter {

// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int raw) noexcept : raw_{raw} {}
  Fd(Fd&& from) noexcept : raw_{std::exchange(from.raw_, -1)} {}
  Fd& operator=(Fd&& from) noexcept {
    if (this != &from) reset(std::exchange(from.raw_, -1));
    return *this;
  }
  ~Fd() { reset(); }

  int get() const noexcept { return raw_; }
  explicit operator bool() const noexcept { return raw_ >= 0; }
  void reset(int raw = -1) noexcept {
    if (raw_ >= 0) ::close(raw_);
    raw_ = raw;
  }

 private:
  int raw_ = -1;
};

}  // namespace trainsitter
