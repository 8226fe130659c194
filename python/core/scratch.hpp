#pragma once

#include <vector>

#include "mr/detail/numbers.hpp"
#include "mr/detail/sinks.hpp"

namespace mr::python {

// A growing buffer for one key or value at a time.
class Scratch final : public detail::ByteSink {
 public:
  Scratch() { grow(0); }

  void clear() { cursor_ = bytes_.data(); }
  std::string_view view() const { return {bytes_.data(), size()}; }

  template <class T>
  void put_number(T number) {
    char* const at = reserve();
    detail::store(at, number);
    commit(at + sizeof number);
  }
  template <class T>
  void put_tagged(char tag, T number) {
    put(tag);
    put_number(number);
  }
  void put_size(std::size_t size) { commit(detail::store_varint(reserve(), size)); }

 private:
  std::size_t size() const { return static_cast<std::size_t>(cursor_ - bytes_.data()); }
  void grow(std::size_t more) {
    const std::size_t used = size();
    bytes_.resize(2 * used + more + 2 * reserve_size);
    cursor_ = bytes_.data() + used;
    end_ = bytes_.data() + bytes_.size();
  }
  void overflow(std::string_view bytes) override {
    grow(bytes.size());
    write(bytes);
  }

  std::vector<char> bytes_;
};

}  // namespace mr::python
