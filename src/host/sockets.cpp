#include "host/sockets.hpp"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <functional>

#include "base/fd.hpp"
#include "base/little_endian.hpp"

namespace trainsitter {
namespace {

using Attributes = std::map<int, std::string_view>;

constexpr std::size_t aligned(std::size_t length) { return (length + 3) / 4 * 4; }

Attributes attributes_in(std::string_view bytes) {
  Attributes attributes;
  while (bytes.size() >= sizeof(nlattr)) {
    const auto header = load_little<nlattr>(bytes);
    if (header.nla_len < sizeof header || header.nla_len > bytes.size()) break;
    attributes[header.nla_type] = bytes.substr(sizeof header, header.nla_len - sizeof header);
    bytes.remove_prefix(std::min(bytes.size(), aligned(header.nla_len)));
  }
  return attributes;
}

// Asks sock_diag(7) for a listing. Returns whether all of it came.
template <typename Entry, typename Request>
bool list_sockets(const Request& request, const std::function<void(const Entry&, const Attributes&)>& on_entry) {
  const Fd link{::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG)};
  const struct {
    nlmsghdr header;
    Request request;
  } message{{sizeof message, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP}, request};
  if (!link || ::send(link.get(), &message, sizeof message, 0) < 0) return false;
  std::string buffer(std::size_t{1} << 15, '\0');
  // The kernel makes each part ready as the one before is read, so there is never a need to wait.
  for (ssize_t size; (size = ::recv(link.get(), buffer.data(), buffer.size(), MSG_DONTWAIT)) > 0;) {
    for (std::string_view rest{buffer.data(), static_cast<std::size_t>(size)}; rest.size() >= sizeof(nlmsghdr);) {
      const auto header = load_little<nlmsghdr>(rest);
      const std::string_view body = rest.substr(0, header.nlmsg_len).substr(sizeof header);
      if (header.nlmsg_type == NLMSG_DONE) return body.size() < sizeof(int) || load_little<int>(body) == 0;
      if (header.nlmsg_type == NLMSG_ERROR || body.size() < sizeof(Entry)) return false;
      on_entry(load_little<Entry>(body), attributes_in(body.substr(sizeof(Entry))));
      rest.remove_prefix(std::min(rest.size(), aligned(header.nlmsg_len)));
    }
  }
  return false;
}

template <typename T>
T attribute_as(const Attributes& attributes, int type, std::size_t offset = 0) {
  const auto found = attributes.find(type);
  const bool is_there = found != attributes.end() && found->second.size() >= offset + sizeof(T);
  return is_there ? load_little<T>(found->second, offset) : T{};
}

bool add_tcp(std::uint8_t family, SocketTable& table) {
  constexpr std::uint32_t time_wait = 1U << 6;
  const inet_diag_req_v2 request{family, IPPROTO_TCP, 1U << (INET_DIAG_INFO - 1), 0, ~time_wait};
  return list_sockets<inet_diag_msg>(request, [&](const inet_diag_msg& socket, const Attributes& attributes) {
    // In struct tcp_info since Linux 4.1. The C library's copy of it ends before them.
    constexpr std::size_t bytes_acked = 120;
    constexpr std::size_t bytes_received = 128;
    table.tcp[socket.idiag_inode] = {socket.idiag_inode, ntohs(socket.id.idiag_sport), ntohs(socket.id.idiag_dport),
                                     attribute_as<std::uint64_t>(attributes, INET_DIAG_INFO, bytes_acked) +
                                         attribute_as<std::uint64_t>(attributes, INET_DIAG_INFO, bytes_received)};
  });
}

void add_udp(std::uint8_t family, SocketTable& table) {
  list_sockets<inet_diag_msg>(
      inet_diag_req_v2{family, IPPROTO_UDP, 0, 0, ~0U},
      [&](const inet_diag_msg& socket, const Attributes&) { table.udp.insert(socket.idiag_inode); });
}

void add_unix(SocketTable& table) {
  constexpr std::uint32_t established = 1U << 1;
  const unix_diag_req request{AF_UNIX, 0, 0, established, 0, UDIAG_SHOW_PEER | UDIAG_SHOW_RQLEN};
  list_sockets<unix_diag_msg>(request, [&](const unix_diag_msg& socket, const Attributes& attributes) {
    if (socket.udiag_type == SOCK_DGRAM) return;
    table.unix_streams[socket.udiag_ino] = {
        attribute_as<std::uint32_t>(attributes, UNIX_DIAG_PEER),
        attribute_as<unix_diag_rqlen>(attributes, UNIX_DIAG_RQLEN).udiag_wqueue > 0};
  });
}

}  // namespace

std::optional<SocketTable> read_socket_table(bool only_tcp) {
  SocketTable table;
  if (!add_tcp(AF_INET, table)) return std::nullopt;
  add_tcp(AF_INET6, table);
  if (only_tcp) return table;
  add_udp(AF_INET, table);
  add_udp(AF_INET6, table);
  add_unix(table);
  return table;
}

}  // namespace trainsitter
