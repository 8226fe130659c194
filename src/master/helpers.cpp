#include "master/helpers.hpp"

#include <numeric>

#include "base/clock.hpp"
#include "base/executor.hpp"

namespace mr::detail {

// Each worker has one request at a time. One that fails gets no more.
std::vector<std::size_t> Helpers::hand_out(
    std::size_t count, const std::function<void(std::size_t, Rank, Respond)>& ask,
    const std::function<void(const Reply&)>& take) const {
  std::vector<std::size_t> left(count);
  std::iota(left.begin(), left.end(), 0);
  if (count < 2) return left;
  const auto replies = std::make_shared<Mailbox>();  // late ones go into it, and never run
  std::vector<bool> answered(count);
  std::size_t next = 0;
  std::size_t under_way = 0;
  AwakeClock clock;
  double last_answer = 0;
  double longest = 0;
  std::function<void(Rank)> give_next = [&](Rank rank) {
    if (next == count) return;
    ++under_way;
    ask(next, rank, [&, replies, rank, index = next, began = clock.now()](const Reply& reply) {
      replies->post([&, rank, index, began, reply] {
        --under_way;
        if (reply.fault) return;
        last_answer = clock.now();
        longest = std::max(longest, last_answer - began);
        answered[index] = true;
        take(reply);
        give_next(rank);
      });
    });
    ++next;
  };
  std::ranges::for_each(ranks_, give_next);
  while (under_way > 0 && clock.now() - last_answer < patience_ + 2 * longest) {
    replies->wait(0.1);
    replies->run_posted();
  }
  std::erase_if(left, [&](std::size_t index) { return answered[index]; });
  return left;
}

}  // namespace mr::detail
