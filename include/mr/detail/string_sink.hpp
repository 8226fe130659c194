#pragma once

#include <array>
#include <string>
#include <string_view>
#include <utility>

#include "mr/detail/sinks.hpp"

namespace mr::detail {

// Output into a string.
class StringSink final : public ByteSink {
 public:
  StringSink() {
    cursor_ = buffer_.data();
    end_ = cursor_ + buffer_.size();
  }

  std::string take() {
    overflow({});
    return std::exchange(text_, {});
  }

 private:
  void overflow(std::string_view bytes) override {
    text_.append(buffer_.data(), cursor_).append(bytes);
    cursor_ = buffer_.data();
  }

  std::array<char, 2 * reserve_size> buffer_{};
  std::string text_;
};

}  // namespace mr::detail
