#include "schedule/shuffle_flow.hpp"

#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "base/buffer.hpp"

namespace mr::detail {
namespace {

// Takes the first message of each peer, up to `most`.
std::vector<ShuffleFlow::Message> take_one_of_each(std::deque<ShuffleFlow::Message>& queue,
                                                   std::size_t most) {
  std::vector<ShuffleFlow::Message> taken;
  std::vector<ShuffleFlow::Message> passed;
  for (; !queue.empty() && taken.size() < most; queue.pop_front()) {
    const bool has_one =
        std::ranges::count(taken, queue.front().peer, &ShuffleFlow::Message::peer) != 0;
    (has_one ? passed : taken).push_back(queue.front());
  }
  queue.insert(queue.begin(), passed.begin(), passed.end());
  return taken;
}

}  // namespace

MessageSlots::MessageSlots(std::size_t memory, std::size_t sites)
    : size(std::min(memory / 4, std::clamp(memory / (4 * sites), MiB, 2 * MiB))),
      count(static_cast<std::uint32_t>(memory / size)),
      lanes(count / 2) {}

double pause_between_rounds(double quiet, std::size_t members) {
  return std::max(std::min(quiet / 4, 0.05), 20e-6 * static_cast<double>(members));
}

void RequestQueue::cancel(WorkerId from, std::uint32_t id) {
  const auto is_it = [&](const Entry& entry) {
    return entry.from == from && entry.request.id == id;
  };
  std::erase_if(current_, is_it);
  std::erase_if(later_, [&](const auto& entry) { return is_it(entry.second); });
}

std::optional<RequestQueue::Entry> RequestQueue::pop() {
  if (current_.empty()) {
    for (const auto& [first, entry] : later_) current_.push_back(entry);
    const auto skipped = static_cast<std::ptrdiff_t>(start_ * static_cast<double>(later_.size()));
    std::rotate(current_.begin(), current_.begin() + skipped, current_.end());
    later_.clear();
  }
  if (current_.empty()) return std::nullopt;
  const Entry entry = current_.front();
  current_.pop_front();
  return entry;
}

ShuffleFlow::ShuffleFlow(std::uint32_t slots) : free_(slots) {
  std::iota(free_.rbegin(), free_.rend(), 0);
}

std::vector<ShuffleFlow::Message> ShuffleFlow::take_offers() {
  auto offers = take_one_of_each(packed_, packed_.size());
  offered_.insert(offered_.end(), offers.begin(), offers.end());
  return offers;
}

ShuffleFlow::Message ShuffleFlow::on_grant(WorkerId peer) {
  const auto found = std::ranges::find(offered_, peer, &Message::peer);
  if (found == offered_.end()) throw std::logic_error("a message was granted that was not offered");
  const Message message = *found;
  offered_.erase(found);
  return message;
}

std::vector<ShuffleFlow::Message> ShuffleFlow::take_grants() {
  auto grants = take_one_of_each(offers_, free_.size());
  for (Message& grant : grants) {
    grant.slot = free_.back();
    free_.pop_back();
  }
  return grants;
}

}  // namespace mr::detail
