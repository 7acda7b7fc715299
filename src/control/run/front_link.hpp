#pragma once

#include "control/run/messages.hpp"

namespace trainsitter {

// The watcher's end of its socket to the front.
class FrontLink {
 public:
  explicit FrontLink(bool quiet) : quiet_{quiet} {}

  int fd() const { return socket_.get(); }
  bool is_closed() const { return messages_.is_closed(); }
  std::optional<Message> receive() { return messages_.receive(socket_.get()); }
  // Lets redraws of a bar gather until then. Any other message ends it, and so does the front's death.
  void rest(Time until);

  // `age` is how long ago the thing that is told of happened.
  void tell(MessageType type, std::string_view payload, Seconds age = Seconds{0});
  // To the user, through the front while there is one.
  void say(std::string_view lines);
  // During long work, after which the front would otherwise give up on us.
  void keep_waiting();

 private:
  bool quiet_;
  Fd socket_{watcher_link_fd};
  Fd bell_{watcher_bell_fd};
  MessageReader messages_;
  Time told_alive_;
};

}  // namespace trainsitter
