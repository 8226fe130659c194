#include "cli/fs/transfer_service.hpp"

#include "base/text.hpp"
#include "store/client/file_reader.hpp"
#include "store/paths.hpp"

namespace mr::detail::fs {
namespace {

using namespace chunks;

void require_unchanged(const FileStatus& status, const Transfer& transfer,
                       const std::string& name) {
  if (status.size != transfer.file_size || status.modified_ns != transfer.modified_ns ||
      status.changed_ns != transfer.changed_ns) {
    throw Fatal(quote(name) + " changed while it was copied; run the command again");
  }
}

}  // namespace

TransferService::TransferService(RpcEndpoint& endpoint, Client& client)
    : client_(client), service_(endpoint) {
  service_.on<TransferRequest>([this](TransferRequest request, const Call& call) {
    threads_.next().run([this, request = std::move(request), respond = call.respond] {
      respond(Reply::of([&] { return run(request); }));
    });
  });
}

void TransferService::require_going() const {
  if (stopping_) throw ServiceError(Fault::unreachable, "the store has been closed");
}

std::vector<std::string> TransferService::run(const TransferRequest& request) const {
  using Kind = TransferRequest::Kind;
  if (request.kind == Kind::put) put(request);
  // A disk whose ranks are all lost has no replicas left to check.
  for (Rank tried = UINT32_MAX; request.kind == Kind::verify;) {
    const Rank rank = client_.rank_for(request.disks.at(0));
    if (std::exchange(tried, rank) == rank) break;
    const Reply reply = client_.channel().exchange(rank, of_disk::Verify{request.chunks});
    if (reply.fault != Fault::unreachable) reply.check();
    if (!reply.fault) break;
  }
  std::vector<std::string> differing;
  for (const Transfer& transfer : request.transfers) {
    if (request.kind == Kind::get) get(transfer);
    if (request.kind == Kind::compare && !is_same(transfer)) differing.push_back(transfer.stored);
  }
  return differing;
}

// Small neighbours go to the same disks, so that one map task can read them all locally.
void TransferService::put(const TransferRequest& request) const {
  std::vector<DiskId> neighbours;
  std::vector<std::future<Reply>> created;
  // Small files are written together, so that they share their waits for the disks.
  std::vector<of_master::Create> small;
  std::vector<std::string> contents;
  std::size_t small_bytes = 0;
  const auto write_small = [&] {
    const auto chunks =
        client_.write_small_chunks(std::exchange(contents, {}), request.replicas, neighbours);
    for (std::size_t i = 0; i < chunks.size(); ++i) {
      neighbours = small[i].chunks.emplace_back(chunks[i]).disks;
      created.push_back(client_.channel().start(0, small[i]));
    }
    small.clear();
    small_bytes = 0;
  };
  for (Transfer transfer : request.transfers) {
    const File file = File::open(transfer.local);
    if (transfer.size == transfer.file_size) transfer.changed_ns = file.status().changed_ns;
    of_master::Create create{transfer.stored, transfer.modified_ns, request.replicas};
    const auto fill = [&](std::uint32_t offset, std::span<char> to) {
      require_going();
      if (file.read_at(transfer.offset + offset, to.data(), to.size()) != to.size())
        require_unchanged({}, transfer, transfer.local);
    };
    const bool is_small = transfer.size > 0 && transfer.size <= piece_size / 4;
    if (small_bytes + transfer.size > piece_size) write_small();
    if (is_small) {
      fill(0, contents.emplace_back(transfer.size, '\0'));
      small_bytes += transfer.size;
    } else if (transfer.size > 0) {
      create.chunks.push_back(client_.write_chunk(static_cast<std::uint32_t>(transfer.size), fill,
                                                  request.replicas, neighbours));
      neighbours = create.chunks[0].disks;
    } else if (char byte = 0; file.read_at(0, &byte, 1) != 0) {
      throw Fatal(quote(transfer.local) + " does not tell its size; copy it to an ordinary file");
    }
    require_unchanged(file.status(), transfer, transfer.local);
    if (is_small) {
      small.push_back(std::move(create));
    } else {
      created.push_back(client_.channel().start(0, create));
    }
  }
  write_small();
  for (auto& reply : created) reply.get().check();
}

void TransferService::get(const Transfer& transfer) const {
  const FileStatus expected = transfer.expected();
  const auto stored = client_.open(transfer.stored, &expected);
  require_unchanged(stored->status(), transfer, store_name(transfer.stored));
  File file = File::change(transfer.local);
  std::string piece;
  for (std::uint64_t done = 0; done < transfer.size; done += piece.size()) {
    require_going();
    piece.resize(std::min<std::uint64_t>(piece_size, transfer.size - done));
    stored->read_at(transfer.offset + done, piece.data(), piece.size());
    file.write_at(transfer.offset + done, piece);
  }
  file.sync();
  file.close();
}

bool TransferService::is_same(const Transfer& transfer) const {
  const FileStatus expected = transfer.expected();
  FileReader stored(transfer.stored, client_.shared_from_this(),
                    client_.locate(transfer.stored, 0, &expected));
  const File file = File::open(transfer.local);
  std::string theirs;
  std::string ours;
  for (std::uint64_t done = 0; done < transfer.size && theirs == ours; done += ours.size()) {
    require_going();
    ours.resize(std::min<std::uint64_t>(piece_size, transfer.size - done));
    theirs.resize(ours.size());
    stored.read_at(transfer.offset + done, ours.data(), ours.size());
    theirs.resize(file.read_at(transfer.offset + done, theirs.data(), theirs.size()));
  }
  return theirs == ours;
}

}  // namespace mr::detail::fs
