#include "store/line.hpp"

#include "base/errors.hpp"

namespace mr::detail::chunks {

Reply Reply::of_failure() {
  try {
    throw;
  } catch (const StoreError& error) {
    return {error.fault(), error.what()};
  } catch (const Error& error) {
    return {error.status() == Status::refused ? Fault::refused : Fault::failed, error.what()};
  } catch (...) {
    return {Fault::failed, current_exception_message()};
  }
}

std::future<Reply> RpcChannel::start(Rank rank, Request request, Bulk bulk) {
  const auto promise = std::make_shared<std::promise<Reply>>();
  auto future = promise->get_future();
  call(rank, std::move(request), std::move(bulk),
       [promise](Reply reply) { promise->set_value(std::move(reply)); });
  return future;
}

}  // namespace mr::detail::chunks
