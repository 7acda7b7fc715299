#include "notify/alerts/ca_certificates.hpp"

#include <unistd.h>

#include <initializer_list>

#include "host/environment.hpp"
#include "host/process.hpp"

namespace trainsitter {
namespace {

std::optional<std::string> named_or_readable(std::initializer_list<const char*> variables,
                                             std::initializer_list<const char*> usual_paths) {
  for (const char* const variable : variables)
    if (std::optional<std::string> path = own_variable(variable); path && !path->empty()) return path;
  for (const char* const path : usual_paths)
    if (::access(path, R_OK) == 0) return path;
  return std::nullopt;
}

}  // namespace

CaCertificates find_ca_certificates() {
  return {.bundle = named_or_readable({"CURL_CA_BUNDLE", "SSL_CERT_FILE"},
                                      {
                                          "/etc/ssl/certs/ca-certificates.crt",                 // Debian, Arch
                                          "/etc/pki/tls/certs/ca-bundle.crt",                   // RHEL
                                          "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Fedora
                                          "/etc/ssl/ca-bundle.pem",                             // SUSE
                                          "/etc/ssl/cert.pem",                                  // Alpine
                                      }),
          .folder = named_or_readable({"SSL_CERT_DIR"}, {"/etc/ssl/certs", "/etc/pki/tls/certs"})};
}

}  // namespace trainsitter
