#include "rpc/fork_proxy.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <mutex>
#include <span>
#include <system_error>

namespace mr::detail {
namespace {

// The rank, the method, the request and its bulk. With no method, it asks whether the rank is lost.
using Question = std::tuple<Rank, Method, std::string, std::string>;
using ProxyAnswer = std::tuple<std::optional<Fault>, std::string, std::string>;

// False once the other end has gone.
bool move_all(std::span<char> bytes, const auto& move_some) {
  while (!bytes.empty()) {
    const ssize_t moved = move_some(bytes);
    if (moved == 0 || (moved < 0 && errno != EINTR)) return false;
    bytes = bytes.subspan(static_cast<std::size_t>(std::max<ssize_t>(moved, 0)));
  }
  return true;
}

bool send_message(int socket, const std::string& message) {
  std::string bytes = to_bytes(std::uint64_t{message.size()}) + message;
  return move_all(bytes,
                  [&](auto rest) { return send(socket, rest.data(), rest.size(), MSG_NOSIGNAL); });
}

bool receive_message(int socket, std::string& message) {
  const auto receive = [&](auto rest) { return recv(socket, rest.data(), rest.size(), 0); };
  message.resize(sizeof(std::uint64_t));
  if (!move_all(message, receive)) return false;
  message.resize(from_bytes<std::uint64_t>(message));
  return move_all(message, receive);
}

class ChildChannel final : public RpcChannel {
 public:
  explicit ChildChannel(int socket) : socket_(socket) {}

  void call_method(Rank rank, Method method, std::string request, Bulk bulk,
                   Respond then) override {
    then(ask({rank, method, std::move(request), bulk ? *bulk : ""}));
  }
  bool is_lost(Rank rank) override { return ask({rank, 0, "", ""}).fault.has_value(); }

 private:
  Reply ask(const Question& question) {
    const std::lock_guard lock(mutex_);
    std::string message;
    if (!send_message(socket_, to_bytes(question)) || !receive_message(socket_, message)) {
      return {Fault::unreachable, "the launch has been closed"};
    }
    auto [fault, answer, bulk] = from_bytes<ProxyAnswer>(message);
    return {fault, std::move(answer), std::make_shared<const std::string>(std::move(bulk))};
  }

  int socket_;
  std::mutex mutex_;
};

}  // namespace

ForkProxy::ForkProxy(RpcChannel& channel) {
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets_.data()) != 0) {
    throw std::system_error(errno, std::generic_category());
  }
  thread_ = std::thread([this, &channel] { serve(channel); });
}

ForkProxy::~ForkProxy() {
  shutdown(sockets_[0], SHUT_RDWR);
  thread_.join();
  for (const int socket : sockets_) close(socket);
}

void ForkProxy::serve(RpcChannel& channel) const {
  for (std::string message; receive_message(sockets_[0], message);) {
    auto [rank, method, request, bulk] = from_bytes<Question>(message);
    Reply reply;
    if (method != 0) {
      reply = channel.wait(channel.start_method(
          rank, method, std::move(request), std::make_shared<const std::string>(std::move(bulk))));
    } else if (channel.is_lost(rank)) {
      reply.fault = Fault::unreachable;
    }
    send_message(sockets_[0],
                 to_bytes(ProxyAnswer{reply.fault, reply.bytes, reply.bulk ? *reply.bulk : ""}));
  }
}

std::shared_ptr<RpcChannel> ForkProxy::channel_for_child() const {
  return std::make_shared<ChildChannel>(sockets_[1]);
}

}  // namespace mr::detail
