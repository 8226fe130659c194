// Where a task's output goes. Filling a buffer is inlined into user code; emptying it is the
// engine's work.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace mr::detail {

// The engine's buffers may be read this far past the end of any key or value in them.
inline constexpr std::size_t read_slack = 64;

// Most pieces are short, and are worth a few branches to save a call.
[[gnu::always_inline]] inline void copy_bytes(char* to, std::string_view bytes) {
  const std::size_t size = bytes.size();
  const auto copy_ends = [&](auto width) {
    std::memcpy(to, bytes.data(), width);
    std::memcpy(to + size - width, bytes.data() + size - width, width);
  };
  if (size > 32) {
    std::memcpy(to, bytes.data(), size);
  } else if (size >= 16) {
    copy_ends(std::integral_constant<std::size_t, 16>{});
  } else if (size >= 8) {
    copy_ends(std::integral_constant<std::size_t, 8>{});
  } else if (size >= 4) {
    copy_ends(std::integral_constant<std::size_t, 4>{});
  } else if (size > 0) {
    to[0] = bytes[0];
    to[size / 2] = bytes[size / 2];
    to[size - 1] = bytes[size - 1];
  }
}

class ByteSink {
 public:
  static constexpr std::size_t reserve_size = 64;

  ByteSink() = default;
  ByteSink(const ByteSink&) = delete;
  ByteSink& operator=(const ByteSink&) = delete;
  virtual ~ByteSink() = default;

  void write(std::string_view bytes) {
    if (bytes.size() > room()) [[unlikely]] {
      overflow(bytes);
    } else {
      copy_bytes(cursor_, bytes);
      cursor_ += bytes.size();
    }
  }
  void put(char byte) {
    if (room() == 0) [[unlikely]] {
      overflow({});
    }
    *cursor_++ = byte;
  }
  // Room for reserve_size bytes; commit() takes the end of those used.
  char* reserve() {
    if (room() < reserve_size) [[unlikely]] {
      overflow({});
    }
    return cursor_;
  }
  void commit(char* end) { cursor_ = end; }

 protected:
  // Empties the buffer, then takes `bytes`.
  virtual void overflow(std::string_view bytes) = 0;
  std::size_t room() const { return static_cast<std::size_t>(end_ - cursor_); }

  char* cursor_ = nullptr;
  char* end_ = nullptr;
};

// An encoded key and value, held by whoever made the pair.
struct Pair {
  const char* key_data = nullptr;
  const char* value_data = nullptr;
  std::uint32_t key_size = 0;
  std::uint32_t value_size = 0;

  std::string_view key() const { return {key_data, key_size}; }
  std::string_view value() const { return {value_data, value_size}; }
};

// Gathers pairs into batches, so that the engine can prefetch and makes few indirect calls.
class PairSink {
 public:
  static constexpr std::size_t batch_size = 256;
  static constexpr std::size_t staging_size = 16384;

  PairSink() = default;
  PairSink(const PairSink&) = delete;
  PairSink& operator=(const PairSink&) = delete;
  virtual ~PairSink() = default;

  // The flags tell whether the key and the value can be views of the input.
  template <bool KeyIsText, bool ValueIsText>
  [[gnu::always_inline]] void add(std::string_view key, std::string_view value) {
    if (staged_ + key.size() + value.size() > staging_size) [[unlikely]] {
      drain();
      if (key.size() + value.size() > staging_size) return add_large(key, value);
    }
    const Pair pair{keep<KeyIsText>(key), keep<ValueIsText>(value),
                    static_cast<std::uint32_t>(key.size()),
                    static_cast<std::uint32_t>(value.size())};
    batch_[count_] = pair;
    if (++count_ == batch_size) [[unlikely]] {
      drain();
    }
  }

 protected:
  // Takes the batch and leaves it empty.
  virtual void drain() = 0;
  virtual void add_large(std::string_view key, std::string_view value) = 0;

  std::string_view input_;  // does not change before the next drain(), so views need no copy
  std::size_t count_ = 0;
  std::uint32_t staged_ = 0;
  std::array<Pair, batch_size> batch_;

 private:
  template <bool IsText>
  [[gnu::always_inline]] const char* keep(std::string_view bytes) {
    if constexpr (IsText) {
      const auto distance = reinterpret_cast<std::uintptr_t>(bytes.data()) -
                            reinterpret_cast<std::uintptr_t>(input_.data());
      if (distance < input_.size()) return bytes.data();
    }
    char* copy = staging_.data() + staged_;
    staged_ += static_cast<std::uint32_t>(bytes.size());
    copy_bytes(copy, bytes);
    return copy;
  }

  std::array<char, staging_size + read_slack> staging_{};
};

}  // namespace mr::detail
