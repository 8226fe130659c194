#include "store/server/chunk_server.hpp"

namespace mr::detail::chunks {

template <class Request>
void ChunkServer::serve(auto thread_of, auto work) {
  service_.on<Request>([=, this](Request request, Call call) {
    Executor& thread = thread_of(request);
    thread.run([=, this, request = std::move(request), call = std::move(call)] {
      call.respond(Reply::of([&] {
        require_going();
        return work(request, call.bulk);
      }));
    });
  });
}

template <class Request>
void ChunkServer::serve_on_disk(auto thread_of, auto work) {
  serve<Request>(thread_of, [this, work](const Request& request, const Bulk& bulk) {
    return disk_->run([=](const Disk& disk) { return work(disk, request, bulk); });
  });
}

ChunkServer::ChunkServer(RpcEndpoint& endpoint, std::shared_ptr<WatchedDisk> watched)
    : disk_(std::move(watched)), service_(endpoint) {
  using namespace of_disk;
  const auto reader = [this](auto&) -> Executor& { return reads_; };
  const auto first_writer = [this](auto&) -> Executor& { return writes_[0]; };
  // A chunk's pieces stay in order, and one's sync does not hold up the other thread.
  const auto chunks_writer = [this](auto& write) -> Executor& {
    return writes_[write.chunk.id % 2];
  };

  serve<DiskHeartbeat>(first_writer, [this](const DiskHeartbeat& heartbeat, const Bulk&) {
    return disk_->run([heartbeat, recovered = disk_->watchdog().has_recovered()](const Disk& disk) {
      const auto [seen, node] = disk.last_seen();
      if (heartbeat.position && heartbeat.position != seen) disk.note_seen(*heartbeat.position);
      return DiskReport{seen, node, disk.free_bytes(), recovered};
    });
  });
  serve_on_disk<ListChunks>(first_writer,
                            [](auto& disk, auto&, auto&) { return disk.inventory(); });
  serve_on_disk<Read>(reader, [](const Disk& disk, const Read& read, const Bulk&) {
    const auto bytes = std::make_shared<std::string>(read.size, '\0');
    disk.open(read.chunk).read(read.offset, *bytes);
    return Reply{.bulk = bytes};
  });
  serve_on_disk<Write>(chunks_writer,
                       [writer = random_number()](auto& disk, auto& write, auto& bulk) {
                         disk.write(write.chunk, writer, write.offset, *bulk, write.last);
                       });
  serve_on_disk<WriteWhole>([this](auto&) -> Executor& { return writes_[whole_writes_++ % 2]; },
                            [writer = random_number()](auto& disk, auto& write, auto& bulk) {
                              disk.write_whole(write.chunks, writer, *bulk);
                            });
  serve_on_disk<Extend>(first_writer, [](const Disk& disk, const Extend& extend, const Bulk& bulk) {
    disk.append(extend.chunk, extend.least, extend.offset, *bulk);
  });
  serve_on_disk<Remove>(first_writer, [](const Disk& disk, const Remove& remove, const Bulk&) {
    for (const ChunkName& chunk : remove.chunks) disk.remove(chunk);
  });
}

void ChunkServer::set_client(std::shared_ptr<Client> client) {
  using namespace of_disk;
  client_ = std::move(client);
  appends_.emplace(*client_);
  const auto repairer = [this](auto&) -> Executor& { return repairs_.next(); };
  serve<Copy>(repairer, [this](const Copy& request, const Bulk&) { return copy(request.chunk); });
  serve<Verify>(repairer, [this](const Verify& request, const Bulk&) { verify(request.chunks); });
  service_.on<Append>([this](Append append, Call call) {
    appends_->append(std::move(append.lease), std::move(call.bulk), std::move(call.respond));
  });
}

void ChunkServer::require_going() const {
  if (stopping_) throw ServiceError(Fault::unreachable, "the store has been closed");
}

ReplicaManager::Copied ChunkServer::copy(const ChunkRef& chunk) const {
  std::shared_ptr<const ChunkFile> local;
  const std::uint64_t writer = random_number();
  for (std::uint32_t offset = 0; offset < chunk.length; offset += piece_size) {
    require_going();
    std::string piece(std::min(piece_size, chunk.length - offset), '\0');
    if (!client_->read_chunk(chunk, offset, piece, local)) return ReplicaManager::Copied::no_source;
    disk_->run([chunk, writer, offset, piece = std::move(piece)](const Disk& disk) {
      disk.write(chunk, writer, offset, piece, offset + piece.size() == chunk.length);
    });
  }
  return ReplicaManager::Copied::done;
}

void ChunkServer::verify(const std::vector<ChunkRef>& chunks) const {
  for (const ChunkRef& chunk : chunks) {
    require_going();
    const auto read_whole = [chunk](const Disk& disk) {
      const ChunkFile file = disk.open(chunk);
      std::string piece;
      for (std::uint32_t offset = 0; offset < chunk.length; offset += piece_size) {
        piece.resize(std::min(piece_size, chunk.length - offset));
        file.read(offset, piece);
      }
    };
    const Reply reply = Reply::of([&] { disk_->run(read_whole); });
    if (reply.fault) client_->report_bad_replica(chunk.id, client_->rank(), reply);
    if (reply.fault == Fault::hung) break;
  }
}

}  // namespace mr::detail::chunks
