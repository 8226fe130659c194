#include "rpc/bulk.hpp"

#include <algorithm>
#include <deque>
#include <mutex>

#include "base/buffer.hpp"

namespace mr::detail {
namespace {

// Nothing waits for the mutex, which in a forked child may be held for good.
struct SpareBulks {
  static constexpr std::size_t smallest = 32 * KiB;
  static constexpr std::size_t most_bytes = 6 * MiB;

  std::string take(std::size_t capacity) {
    std::string found;
    const std::unique_lock lock(mutex, std::try_to_lock);
    if (!lock) return found;
    const auto fitting = std::ranges::find_if(strings, [&](const std::string& each) {
      return each.capacity() >= capacity && each.capacity() <= 4 * capacity;
    });
    if (fitting == strings.end()) return found;
    found.swap(*fitting);
    strings.erase(fitting);
    bytes -= found.capacity();
    return found;
  }

  void give_back(std::string spare) {
    const std::unique_lock lock(mutex, std::try_to_lock);
    if (!lock || spare.capacity() > most_bytes) return;
    bytes += strings.emplace_front(std::move(spare)).capacity();
    for (; bytes > most_bytes; strings.pop_back()) bytes -= strings.back().capacity();
  }

  std::mutex mutex;
  std::deque<std::string> strings;  // the last used first
  std::size_t bytes = 0;
};

}  // namespace

std::shared_ptr<std::string> recycled_bulk(std::size_t capacity) {
  static auto* const spares = new SpareBulks;  // threads may outlive main()
  if (capacity < SpareBulks::smallest) {
    auto small = std::make_shared<std::string>();
    small->reserve(capacity);
    return small;
  }
  std::shared_ptr<std::string> bulk(new std::string(spares->take(capacity)), [](std::string* used) {
    spares->give_back(std::move(*used));
    delete used;
  });
  // With room for the next, which may be a little larger.
  if (bulk->capacity() < capacity) bulk->reserve(capacity + capacity / 8);
  return bulk;
}

}  // namespace mr::detail
