#pragma once

#include <optional>
#include <string>

namespace trainsitter {

// Where the authorities that we trust are kept. The paths built into a carried libcurl are of no use on this machine.
struct CaCertificates {
  std::optional<std::string> bundle;
  std::optional<std::string> folder;
};

// As in OpenSSL, a variable replaces either the system's bundle or its folder, and leaves the other.
CaCertificates find_ca_certificates();

}  // namespace trainsitter
