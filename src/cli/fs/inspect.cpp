// The verbs that read chunks and change no file.
#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "cli/fs/transfers.hpp"
#include "cli/fs/verbs.hpp"
#include "format/input/input.hpp"
#include "mr/read_all.hpp"
#include "mr/store.hpp"

namespace mr::detail::fs {
namespace {

using namespace chunks;

constexpr std::uint64_t bytes_in_a_request = 256 * MiB;
constexpr std::size_t chunks_in_a_request = 1024;

void print(std::string_view bytes) {
  stop_if_asked();
  if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) != bytes.size())
    throw IoError("write", "standard output", errno);
}

std::vector<TransferRequest> verifications(Client& client) {
  std::vector<TransferRequest> requests;
  auto held = client.channel().ask_master(of_master::ListReplicas{});
  for (DiskId disk = 0; disk < disk_count(held); ++disk) {
    for (ChunkRef& chunk : held[disk]) {
      if (&chunk == held[disk].data() || requests.back().chunks.size() == chunks_in_a_request ||
          requests.back().bytes >= bytes_in_a_request) {
        requests.push_back({.kind = TransferRequest::Kind::verify, .disks = {disk}});
      }
      requests.back().bytes += chunk.length;
      requests.back().chunks.push_back(std::move(chunk));
    }
  }
  return requests;
}

}  // namespace

void cat(const FsCommand& command, Client& client, Console& /*console*/) {
  std::vector<std::string> names;
  names.reserve(command.paths.size());
  for (const std::string& path : command.paths) names.push_back(store_name(store_path(path)));
  std::vector<InputFile> files;
  try {
    files = list_inputs(names, "").files;
  } catch (const IoError& error) {
    refuse(error.what());
  }
  std::string piece(4 * piece_size, '\0');
  for (const InputFile& file : files) {
    const FileStatus expected = file.expected();
    if (client.locate(store_path(file.path), 0, &expected)->entry.appended) {
      read_all(AppendedRecords{}, {file.path},
               [](std::string_view record) { print(std::string(record) + '\n'); });
      continue;
    }
    const auto stored = client.open(file.path, &expected);
    for (std::uint64_t offset = 0; offset < file.size; offset += piece.size()) {
      print({piece.data(), stored->read_at(offset, piece.data(), piece.size())});
    }
  }
  if (std::fflush(stdout) != 0) throw IoError("write", "standard output", errno);
}

void check(const FsCommand& /*command*/, Client& client, Console& console) {
  run_transfers(client, console, verifications(client));
  auto repaired = client.channel().start(0, of_master::Repair{});
  for (double waited = 0; !is_ready(repaired, 0.1); waited += 0.1) {
    stop_if_asked();
    console.progress(waited, "copying replicas");
  }
  const auto health = repaired.get().as<Health>();
  console.erase_live_line();
  const ReplicaManager::Tally& tally = health.tally;
  fmt::print(
      "nodes\t{}\nfiles\t{}\nchunks\t{}\ndamaged\t{}\nstale\t{}\ncopied\t{}\nmoved\t{}"
      "\ncollected\t{}\n"
      "spared\t{}\nshort_of_replicas\t{}\nlost_files\t{}\n",
      client.layout().ranks_of_disk.size(), health.files, health.chunks, tally.damaged, tally.stale,
      tally.copied, tally.moved, tally.collected, tally.spared, health.short_of_replicas,
      health.lost.size());
  for (const std::string& name : health.lost) fmt::print("lost\t{}\n", escape_controls(name));
  std::fflush(stdout);
  if (!health.lost.empty()) throw Error(Status::failed, lost_files_message(health.lost));
}

}  // namespace mr::detail::fs
