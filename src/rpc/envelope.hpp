#pragma once

#include <array>

#include "rpc/rpc_channel.hpp"

namespace mr::detail {

// It follows the bytes of every message between two endpoints.
struct Envelope {
  enum class Kind : std::uint8_t { request, reply, heartbeat, introduction, goodbye };

  Method method = 0;
  std::uint64_t call = 0;  // 0 for a one-way message
  Kind kind = Kind::request;
  bool failed = false;
  Fault fault{};
  std::array<char, 5> padding{};
};

}  // namespace mr::detail
