// The disk and the appends. Errands are in server_errands.cpp.
#include "store/server/chunk_server.hpp"

#include "base/errors.hpp"

namespace mr::detail::chunks {
namespace {

Reply carry_out_on(const Disk& disk, const DiskRequest& request, const Bulk& bulk,
                   std::uint64_t writer, bool recovered) {
  Reply reply;
  const auto carry_out = [&]<class Kind>(const Kind& each) {
    if constexpr (std::is_same_v<Kind, of_disk::DiskHeartbeat>) {
      const auto [before, node] = disk.mark();
      if (each.mark && each.mark != before) disk.set_mark(*each.mark);
      reply.answer = to_bytes(of_disk::DiskReport{before, node, disk.free_bytes(), recovered});
    } else if constexpr (std::is_same_v<Kind, of_disk::Report>) {
      reply.answer = to_bytes(disk.inventory());
    } else if constexpr (std::is_same_v<Kind, of_disk::Read>) {
      const auto bytes = std::make_shared<std::string>(each.size, '\0');
      disk.open(each.chunk).read(each.offset, *bytes);
      reply.bulk = bytes;
    } else if constexpr (std::is_same_v<Kind, of_disk::Write>) {
      disk.write(each.chunk, writer, each.offset, *bulk, each.last);
    } else if constexpr (std::is_same_v<Kind, of_disk::Extend>) {
      disk.append(each.chunk, each.least, each.offset, *bulk);
    } else {
      for (const ChunkName& chunk : each.chunks) disk.remove(chunk);
    }
  };
  std::visit(carry_out, request);
  return reply;
}

}  // namespace

Client& ChunkServer::client() const {
  const auto& client = client_once_set_.get();
  if (!client) throw StoreError(Fault::unreachable, "the store has been closed");
  return *client;
}

void ChunkServer::require_going() const {
  if (stopping_) throw StoreError(Fault::unreachable, "the store has been closed");
}

Reply ChunkServer::serve(const DiskRequest& request, const Bulk& bulk) const {
  try {
    require_going();
    const bool recovered = disk_->watchdog().has_recovered();
    return disk_->run([request, bulk, recovered, writer = writer_](const Disk& disk) {
      return carry_out_on(disk, request, bulk, writer, recovered);
    });
  } catch (...) {
    return Reply::of_failure();
  }
}

// A chunk's pieces stay in order, and one's sync does not hold up the other thread.
void ChunkServer::handle(DiskRequest request, Bulk bulk, Respond then) {
  const auto* write = std::get_if<of_disk::Write>(&request);
  Executor& thread = std::holds_alternative<of_disk::Read>(request)
                         ? reads_
                         : writes_[write != nullptr ? write->chunk.id % 2 : 0];
  thread.run([this, request = std::move(request), bulk = std::move(bulk), then = std::move(then)] {
    then(serve(request, bulk));
  });
}

void ChunkServer::handle(Append append, Bulk bulk, Respond then) {
  const Version version = append.lease.chunk.version;
  {
    const std::lock_guard lock(tails_mutex_);
    Tail& tail = tails_.try_emplace(version, Tail{std::move(append.lease)}).first->second;
    tail.waiting.push_back({std::move(bulk), std::move(then)});
  }
  appends_.run([this, version] { append_waiting(version); });
}

// The records that wait go out together, and share their syncs.
void ChunkServer::append_waiting(Version lease) {
  std::unique_lock lock(tails_mutex_);
  Tail& tail = tails_.at(lease);
  const std::vector<Record> records = std::exchange(tail.waiting, {});
  lock.unlock();

  std::vector<std::uint32_t> offsets;
  try {
    const auto bytes = std::make_shared<std::string>();
    for (const Record& record : records) {
      if (tail.ended) break;
      const std::size_t offset = tail.lease.length + bytes->size();
      if (offset + record.bytes->size() > client().chunk_size()) {
        tail.ended = Reply{Fault::full};
        break;
      }
      offsets.push_back(static_cast<std::uint32_t>(offset));
      *bytes += *record.bytes;
    }
    if (!bytes->empty()) {
      extend(tail.lease, bytes);
      tail.lease.length += static_cast<std::uint32_t>(bytes->size());
      tail.lease.least = tail.lease.chunk.version;
    }
  } catch (...) {
    tail.ended = Reply{Fault::failed, current_exception_message()};
    offsets.clear();
  }
  for (std::size_t index = 0; index < records.size(); ++index) {
    records[index].then(index < offsets.size() ? Reply{{}, to_bytes(offsets[index])}
                                               : tail.ended.value_or(Reply{Fault::failed}));
  }
}

// The bytes count once every replica has synced them and the master has logged the new length.
void ChunkServer::extend(const AppendLease& lease, const Bulk& bytes) const {
  RpcChannel& line = client().line();
  std::vector<std::future<Reply>> replies;
  replies.reserve(lease.ranks.size());
  for (const Rank rank : lease.ranks) {
    replies.push_back(line.start(
        rank, DiskRequest(of_disk::Extend{lease.chunk, lease.least, lease.length}), bytes));
  }
  Reply failure;
  for (std::size_t index = 0; index < replies.size(); ++index) {
    const Reply reply = line.wait(replies[index]);
    if (!reply.fault) continue;
    failure = reply;
    client().report_bad_replica(reply.fault == Fault::failed ? 0 : lease.chunk.id,
                                lease.ranks[index], reply);
  }
  failure.as<Nothing>();
  line.ask_master(of_master::Appended{lease.path, lease.chunk.version,
                                      lease.length + static_cast<std::uint32_t>(bytes->size())});
}

}  // namespace mr::detail::chunks
