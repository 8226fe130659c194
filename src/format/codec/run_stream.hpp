#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace mr::detail {

// zlib, ISA-L, bzip2 and xz have streams of one shape.
template <class Stream, class Call>
auto run_stream(Stream& stream, std::string_view& in, std::span<char>& out, Call call) {
  const auto most = [](std::size_t size) {
    return static_cast<unsigned>(std::min<std::size_t>(size, 1 << 30));
  };
  const unsigned given = most(in.size());
  const unsigned room = most(out.size());
  stream.next_in = reinterpret_cast<decltype(stream.next_in)>(const_cast<char*>(in.data()));
  stream.avail_in = given;
  stream.next_out = reinterpret_cast<decltype(stream.next_out)>(out.data());
  stream.avail_out = room;
  const auto result = call();
  in.remove_prefix(given - stream.avail_in);
  out = out.subspan(room - stream.avail_out);
  return result;
}

// Moves bytes from `from` to the front of `out`, shortening both.
inline void hand_over(std::string_view& from, std::span<char>& out) {
  const std::size_t size = from.copy(out.data(), out.size());
  from.remove_prefix(size);
  out = out.subspan(size);
}

// Whether `held` has `size` bytes, once it has taken what it lacks from `in`.
inline bool gather(std::string& held, std::size_t size, std::string_view& in) {
  const std::string_view taken = in.substr(0, size - std::min(size, held.size()));
  held += taken;
  in.remove_prefix(taken.size());
  return held.size() >= size;
}

// Whether `left` is 0, once so many bytes of `in` have been dropped.
inline bool pass_over(std::uint64_t& left, std::string_view& in) {
  const std::size_t size = std::min(left, in.size());
  in.remove_prefix(size);
  return (left -= size) == 0;
}

}  // namespace mr::detail
