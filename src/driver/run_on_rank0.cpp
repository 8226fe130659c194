#include "driver/run_on_rank0.hpp"

#include <fmt/format.h>

#include <future>
#include <numeric>
#include <thread>

#include "base/clock.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "store/switchboard.hpp"

namespace mr::detail {
namespace {

using Answer = std::pair<Status, std::string>;
constexpr std::chrono::microseconds nap(500);

Answer answer_of(const std::function<std::string()>& work) {
  try {
    return {Status::done, work()};
  } catch (const Error& error) {
    return {error.status(), error.what()};
  } catch (...) {
    return {Status::failed, current_exception_message()};
  }
}

// Rank 0's side. It sends empty messages while it is at work, then the answer, and last whether the
// ranks are intact. Workers wait for that, so that none is left without a heartbeat while the
// answer is being handed to one that is frozen.
class Teller {
 public:
  Teller(RunContext& context, double timeout)
      : context_(context), timeout_(timeout), link_(context.world.make_link()) {}

  Answer tell(const std::function<std::string()>& work) {
    auto pending = std::async(std::launch::async, [&] { return answer_of(work); });
    while (pending.wait_for(nap) != std::future_status::ready) keep_in_touch();
    Answer answer = pending.get();
    send_to_all(to_bytes(answer));
    for (const WorkerId worker : hand_over(timeout_, [this] { keep_in_touch(); })) {
      print_lines(context_.name, fmt::format("rank {} has stopped answering", worker + 1));
      context_.lost.insert(worker);
      context_.intact = false;
    }
    send_to_all(to_bytes(context_.intact));
    hand_over(heartbeat_interval(timeout_), [] {});
    return answer;
  }

 private:
  WorkerId workers() const { return static_cast<WorkerId>(context_.world.size() - 1); }

  void send_to_all(std::string message) {
    const auto bytes = std::make_shared<const std::string>(std::move(message));
    for (WorkerId worker = 0; worker < workers(); ++worker) {
      if (!bytes->empty() || !link_->sending_to(worker)) link_->send(worker, bytes);
    }
  }

  void keep_in_touch() {
    if (context_.store != nullptr) context_.store->poll();
    if (steady_seconds() - told_ < heartbeat_interval(timeout_)) return;
    told_ = steady_seconds();
    send_to_all("");
    link_->poll();
  }

  // Returns the workers that have not taken what was sent, of those not known to be lost.
  std::vector<WorkerId> hand_over(double patience, const Work& meanwhile) {
    std::vector<WorkerId> waiting(workers());
    std::iota(waiting.begin(), waiting.end(), 0);
    for (AwakeClock clock;; std::this_thread::sleep_for(nap / 10)) {
      link_->poll();
      std::erase_if(waiting, [&](WorkerId worker) {
        return context_.lost.contains(worker) || !link_->sending_to(worker);
      });
      if (waiting.empty() || clock.now() > patience) return waiting;
      meanwhile();
    }
  }

  RunContext& context_;
  const double timeout_;
  const std::unique_ptr<Link> link_;
  double told_ = steady_seconds();
};

Answer listen(RunContext& context, double timeout) {
  const auto link = context.world.make_link();
  std::optional<Answer> answer;
  AwakeClock clock;
  for (double heard = 0; clock.now() - heard < timeout; std::this_thread::sleep_for(nap)) {
    if (context.store != nullptr) context.store->poll();
    for (const auto& delivery : link->poll()) {
      heard = delivery.message ? clock.now() : -timeout;
      if (!delivery.message || delivery.message->empty()) continue;
      if (!answer) {
        answer = from_bytes<Answer>(*delivery.message);
        continue;
      }
      context.intact &= from_bytes<bool>(*delivery.message);
      return std::move(*answer);
    }
  }
  context.intact = false;
  context.lost_master = true;
  return {Status::failed, lost_master_message};
}

}  // namespace

std::string run_on_rank0(RunContext& context, double timeout,
                         const std::function<std::string()>& work) {
  Answer answer = context.world.size() == 1   ? answer_of(work)
                  : context.world.rank() == 0 ? Teller(context, timeout).tell(work)
                                              : listen(context, timeout);
  if (answer.first != Status::done) throw Error(answer.first, answer.second);
  return std::move(answer.second);
}

}  // namespace mr::detail
