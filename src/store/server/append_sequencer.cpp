#include "store/server/append_sequencer.hpp"

namespace mr::detail::chunks {

void AppendSequencer::append(AppendLease lease, Bulk record, Respond then) {
  const Version version = lease.chunk.version;
  std::unique_lock lock(mutex_);
  if (version <= forgotten_up_to_ && !tails_.contains(version)) {
    lock.unlock();
    return then({Fault::expired});
  }
  Tail& tail = tails_.try_emplace(version, Tail{std::move(lease)}).first->second;
  tail.waiting.emplace_back(std::move(record), std::move(then));
  ++tail.turns;
  while (tails_.size() > most_leases && tails_.begin()->second.turns == 0)
    forgotten_up_to_ = std::max(forgotten_up_to_, tails_.extract(tails_.begin()).key());
  thread_.run([this, &tail] { write_waiting(tail); });
}

// The records that wait go out together, and share their syncs.
void AppendSequencer::write_waiting(Tail& tail) {
  std::unique_lock lock(mutex_);
  const auto records = std::exchange(tail.waiting, {});
  lock.unlock();

  std::vector<std::uint32_t> offsets;
  const auto bytes = std::make_shared<std::string>();
  for (const auto& [record, then] : records) {
    const std::size_t offset = tail.lease.length + bytes->size();
    if (!tail.ended && offset + record->size() > client_.chunk_size()) tail.ended = {Fault::full};
    if (tail.ended) break;
    offsets.push_back(static_cast<std::uint32_t>(offset));
    *bytes += *record;
  }
  if (const Reply reply = Reply::of([&] { extend(tail.lease, bytes); }); reply.fault) {
    tail.ended = {Fault::failed, reply.bytes};
    offsets.clear();
  }
  for (std::size_t index = 0; index < records.size(); ++index) {
    records[index].second(index < offsets.size() ? Reply{{}, to_bytes(offsets[index])}
                                                 : tail.ended.value_or(Reply{Fault::failed}));
  }
  lock.lock();
  --tail.turns;
}

// The bytes count once every replica has synced them and the master has logged the new length.
void AppendSequencer::extend(AppendLease& lease, const Bulk& bytes) const {
  if (bytes->empty()) return;
  RpcChannel& channel = client_.channel();
  std::vector<std::future<Reply>> replies;
  replies.reserve(lease.ranks.size());
  for (const Rank rank : lease.ranks)
    replies.push_back(
        channel.start(rank, of_disk::Extend{lease.chunk, lease.least, lease.length}, bytes));
  Reply failure;
  for (std::size_t index = 0; index < replies.size(); ++index) {
    const Reply reply = channel.wait(std::move(replies[index]));
    if (!reply.fault) continue;
    failure = reply;
    client_.report_bad_replica(reply.fault == Fault::failed ? 0 : lease.chunk.id,
                               lease.ranks[index], reply);
  }
  failure.check();
  lease.length += static_cast<std::uint32_t>(bytes->size());
  lease.least = lease.chunk.version;
  channel.ask_master(of_master::Appended{lease.path, lease.chunk.version, lease.length});
}

}  // namespace mr::detail::chunks
