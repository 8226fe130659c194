#include <algorithm>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "store/client/file_reader.hpp"
#include "store/server/chunk_server.hpp"

namespace mr::detail::chunks {
namespace {

void require_unchanged(const FileStatus& status, const Transfer& transfer,
                       const std::string& name) {
  if (status.size != transfer.file_size || status.modified_ns != transfer.modified_ns ||
      status.changed_ns != transfer.changed_ns) {
    throw StoreError(Fault::failed,
                     quote(name) + " changed while it was copied; run the command again");
  }
}

}  // namespace

void ChunkServer::handle(TransferRequest errand, const Bulk& /*bulk*/, Respond then) {
  Executor& thread = errands_[0].idle()   ? errands_[0]
                     : errands_[1].idle() ? errands_[1]
                                          : errands_[++turn_ % 2];
  thread.run([this, errand = std::move(errand), then = std::move(then)] {
    Reply reply;
    try {
      reply = std::visit([this](const auto& each) { return run(each); }, errand);
    } catch (...) {
      reply = Reply::of_failure();
    }
    then(std::move(reply));
  });
}

Reply ChunkServer::run(const errand::Copy& copy) const {
  const ChunkRef& chunk = copy.chunk;
  std::shared_ptr<const ChunkFile> local;
  const std::uint64_t writer = random_number();
  for (std::uint32_t offset = 0; offset < chunk.length; offset += piece_size) {
    require_going();
    std::string piece(std::min(piece_size, chunk.length - offset), '\0');
    if (!client().read_chunk(chunk, offset, piece, local))
      return {{}, to_bytes(ReplicaManager::Copied::no_source)};
    disk_->run([chunk, writer, offset, piece = std::move(piece)](const Disk& disk) {
      disk.write(chunk, writer, offset, piece, offset + piece.size() == chunk.length);
    });
  }
  return {{}, to_bytes(ReplicaManager::Copied::done)};
}

Reply ChunkServer::run(const errand::Verify& verify) const {
  for (const ChunkRef& chunk : verify.chunks) {
    require_going();
    try {
      disk_->run([chunk](const Disk& disk) {
        const ChunkFile file = disk.open(chunk);
        std::string piece;
        for (std::uint32_t offset = 0; offset < chunk.length; offset += piece_size) {
          piece.resize(std::min(piece_size, chunk.length - offset));
          file.read(offset, piece);
        }
      });
    } catch (const std::runtime_error&) {
      const Reply failure = Reply::of_failure();
      client().report_bad_replica(chunk.id, client().rank(), failure);
      if (failure.fault == Fault::hung) break;
    }
  }
  return {};
}

// Small neighbours go to the same disks, so that one map task can read them all locally.
Reply ChunkServer::run(const errand::Put& put) const {
  std::vector<DiskId> neighbours;
  std::vector<std::future<Reply>> created;
  for (Transfer transfer : put.transfers) {
    const File file = File::open(transfer.local);
    if (transfer.size == transfer.file_size) transfer.changed_ns = file.status().changed_ns;
    of_master::Create create{transfer.stored, transfer.modified_ns, put.replicas};
    const auto fill = [&](std::uint32_t offset, std::span<char> to) {
      require_going();
      if (file.read_at(transfer.offset + offset, to.data(), to.size()) != to.size())
        require_unchanged({}, transfer, transfer.local);
    };
    if (transfer.size > 0) {
      create.chunks.push_back(client().write_chunk(static_cast<std::uint32_t>(transfer.size), fill,
                                                   put.replicas, neighbours));
      neighbours = create.chunks[0].disks;
    } else if (char byte = 0; file.read_at(0, &byte, 1) != 0) {
      throw StoreError(Fault::failed, quote(transfer.local) +
                                          " does not tell its size; copy it to an ordinary file");
    }
    require_unchanged(file.status(), transfer, transfer.local);
    created.push_back(client().line().start(0, MasterRequest(std::move(create))));
  }
  for (auto& reply : created) client().line().wait(reply).as<Nothing>();
  return {};
}

Reply ChunkServer::run(const errand::Get& get) const {
  std::string piece;
  for (const Transfer& transfer : get.transfers) {
    const FileStatus expected{.size = transfer.file_size, .modified_ns = transfer.modified_ns};
    const auto stored = client().open(transfer.stored, &expected);
    require_unchanged(stored->status(), transfer, store_name(transfer.stored));
    File file = File::change(transfer.local);
    for (std::uint64_t done = 0; done < transfer.size; done += piece.size()) {
      require_going();
      piece.resize(std::min<std::uint64_t>(piece_size, transfer.size - done));
      stored->read_at(transfer.offset + done, piece.data(), piece.size());
      file.write_at(transfer.offset + done, piece);
    }
    file.sync();
    file.close();
  }
  return {};
}

Reply ChunkServer::run(const errand::Compare& compare) const {
  std::vector<std::string> differing;
  std::string theirs;
  std::string ours;
  for (const Transfer& transfer : compare.transfers) {
    const FileStatus expected{.size = transfer.file_size, .modified_ns = transfer.modified_ns};
    FileReader stored(client().shared_from_this(), client().locate(transfer.stored, 0, &expected));
    const File file = File::open(transfer.local);
    bool same = true;
    for (std::uint64_t done = 0; same && done < transfer.size; done += ours.size()) {
      require_going();
      ours.resize(std::min<std::uint64_t>(piece_size, transfer.size - done));
      theirs.resize(ours.size());
      stored.read_at(transfer.offset + done, ours.data(), ours.size());
      same = file.read_at(transfer.offset + done, theirs.data(), theirs.size()) == theirs.size() &&
             theirs == ours;
    }
    if (!same) differing.push_back(transfer.stored);
  }
  return {{}, to_bytes(differing)};
}

}  // namespace mr::detail::chunks
