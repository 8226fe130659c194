#include "table/master/location_writer.hpp"

namespace mr::detail::tables {

Rank LocationWriter::write(const Catalog& catalog, const std::map<ServerId, Rank>& servers) {
  // A key's checksum says whether a tablet of METADATA starts with it. So these split as they grow,
  // and a new row moves no other.
  constexpr std::uint64_t usual_rows = 256;
  std::map<std::string, of_server::SetLocations> tablets{{"", {fence_, ""}}};
  for (const auto& [key, tablet] : catalog.tablets) {
    const std::string row = metadata_key(key.first, key.second);
    if (checksum(row) % usual_rows == 0) tablets[row] = {fence_, row};
    const auto owner = catalog.owners.find(key);
    const auto server = owner == catalog.owners.end() ? servers.end() : servers.find(owner->second);
    tablets.rbegin()->second.rows[row] = {
        tablet.rows, server == servers.end() ? std::nullopt : std::optional(server->second)};
  }

  Sent sent;
  // To the next server on a ring, so that one which comes or goes moves few.
  const auto send = [&](const of_server::SetLocations& tablet) {
    const auto next = servers.lower_bound(checksum(to_bytes(tablet.tablet)) | first_random_writer);
    const auto [server, rank] = next == servers.end() ? *servers.begin() : *next;
    std::string bytes = to_bytes(tablet);
    if ((sent[tablet.tablet] = {server, checksum(bytes)}) != sent_[tablet.tablet]) {
      channel_.call_method(
          rank, method_of<of_server::SetLocations>(), std::move(bytes), nullptr,
          [failed = on_failure_](const Reply& reply) { reply.fault ? failed() : void(); });
    }
    return rank;
  };
  of_server::SetLocations root{fence_};
  for (auto tablet = tablets.begin(); tablet != tablets.end(); ++tablet) {
    const auto next = std::next(tablet);
    root.rows[tablet->first] = {{tablet->first, next == tablets.end() ? "" : next->first},
                                send(tablet->second)};
  }
  const Rank rank = send(root);
  sent_ = std::move(sent);
  return rank;
}

}  // namespace mr::detail::tables
