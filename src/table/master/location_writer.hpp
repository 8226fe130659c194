#pragma once

#include "table/protocol.hpp"

namespace mr::detail::tables {

// Keeps METADATA and the root tablet up to date on their servers. It belongs to the master's
// thread.
class LocationWriter {
 public:
  // `on_failure` is called on any thread, and must have forget() called.
  LocationWriter(RpcChannel& channel, std::int64_t fence, Work on_failure)
      : channel_(channel), fence_(fence), on_failure_(std::move(on_failure)) {}

  // Sends the tablets that have changed, and returns the rank that has the root tablet. There must
  // be a server.
  Rank write(const Catalog& catalog, const std::map<ServerId, Rank>& servers);
  // All are sent again next time.
  void forget() { sent_.clear(); }

 private:
  using Sent = std::map<std::optional<std::string>, std::pair<ServerId, std::uint64_t>>;

  RpcChannel& channel_;
  const std::int64_t fence_;
  const Work on_failure_;
  Sent sent_;  // to whom each tablet went, and its checksum
};

}  // namespace mr::detail::tables
