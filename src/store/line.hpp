// Calls from any thread to any rank.
#pragma once

#include <functional>
#include <future>
#include <memory>

#include "store/protocol.hpp"

namespace mr::detail::chunks {

using Bulk = std::shared_ptr<const std::string>;

struct Reply {
  std::optional<Fault> fault;
  std::string answer;  // or the fault's message
  Bulk bulk;

  // Of the exception being handled.
  static Reply of_failure();
  // Throws StoreError.
  template <class Answer>
  Answer as() const {
    if (fault) throw StoreError(*fault, answer);
    return from_bytes<Answer>(answer);
  }
};

// Called once, on any thread. It must not wait.
using Respond = std::function<void(Reply)>;

class RpcChannel {
 public:
  virtual ~RpcChannel() = default;
  // A call to a rank that is lost fails as unreachable.
  virtual void call(Rank rank, Request request, Bulk bulk, Respond then) = 0;
  virtual bool is_lost(Rank rank) = 0;
  virtual Reply wait(std::future<Reply>& reply) { return reply.get(); }

  std::future<Reply> start(Rank rank, Request request, Bulk bulk = nullptr);

  Reply exchange(Rank rank, Request request, Bulk bulk = nullptr) {
    auto reply = start(rank, std::move(request), std::move(bulk));
    return wait(reply);
  }

  template <class Question>
  typename Question::Answer ask_master(Question question) {
    return exchange(0, MasterRequest(std::move(question))).as<typename Question::Answer>();
  }
};

}  // namespace mr::detail::chunks
