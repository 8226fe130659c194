// Calls from any thread to a service on any rank. A request is a struct with MR_FIELDS. Its type
// chooses the handler, and it names the type of its answer as `Answer`, if it has one.
#pragma once

#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <typeinfo>

#include "base/checksum.hpp"
#include "base/errors.hpp"
#include "base/executor.hpp"
#include "base/wire.hpp"
#include "rpc/bulk.hpp"
#include "rpc/fault.hpp"
#include "rpc/membership.hpp"

namespace mr::detail {

// All ranks run the same program, so they agree on it.
using Method = std::uint64_t;
template <class Request>
Method method_of() {
  static const Method method = checksum(typeid(Request).name());
  return method;
}

struct Reply {
  std::optional<Fault> fault;
  std::string bytes;  // the answer, or the fault's message
  Bulk bulk;

  // The result of `work`, or the exception that it throws.
  template <class Work>
  static Reply of(Work&& work) {
    try {
      if constexpr (std::is_void_v<decltype(work())>) {
        work();
        return {};
      } else if constexpr (std::is_same_v<decltype(work()), Reply>) {
        return work();
      } else {
        return {{}, to_bytes(work())};
      }
    } catch (const ServiceError& error) {
      return {error.fault(), error.what()};
    } catch (...) {
      const Error error = current_error();
      return {error.status() == Status::refused ? Fault::refused : Fault::failed, error.what()};
    }
  }

  // These throw ServiceError if there was a fault.
  void check() const {
    if (fault) throw ServiceError(*fault, bytes);
  }
  template <class Answer>
  Answer as() const {
    check();
    return from_bytes<Answer>(bytes);
  }
};

// Called once, on any thread. It must not wait.
using Respond = std::function<void(Reply)>;

class RpcChannel {
 public:
  virtual ~RpcChannel() = default;
  // A call to a rank that is lost fails as unreachable.
  virtual void call_method(Rank rank, Method method, std::string request, Bulk bulk,
                           Respond then) = 0;
  virtual bool is_lost(Rank rank) = 0;
  virtual Reply wait(std::future<Reply> reply) { return reply.get(); }
  // Returns whether it has come.
  virtual bool wait_for(const std::future<Reply>& reply, double seconds) {
    return is_ready(reply, seconds);
  }

  std::future<Reply> start_method(Rank rank, Method method, std::string request, Bulk bulk) {
    const auto promise = std::make_shared<std::promise<Reply>>();
    auto reply = promise->get_future();
    call_method(rank, method, std::move(request), std::move(bulk),
                [promise](Reply arrived) { promise->set_value(std::move(arrived)); });
    return reply;
  }
  template <class Request>
  void call(Rank rank, const Request& request, const Respond& then) {
    call_method(rank, method_of<Request>(), to_bytes(request), nullptr, then);
  }
  template <class Request>
  std::future<Reply> start(Rank rank, const Request& request, const Bulk& bulk = nullptr) {
    return start_method(rank, method_of<Request>(), to_bytes(request), bulk);
  }
  template <class Request>
  Reply exchange(Rank rank, const Request& request, const Bulk& bulk = nullptr) {
    return wait(start(rank, request, bulk));
  }
  // Returns the answer, or throws ServiceError.
  template <class Request>
  auto ask_master(const Request& request) {
    const Reply reply = exchange(0, request);
    reply.check();
    if constexpr (requires { typename Request::Answer; })
      return reply.as<typename Request::Answer>();
  }
};

}  // namespace mr::detail
