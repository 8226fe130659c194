#include "cli/fs/transfers.hpp"

#include <fmt/format.h>

#include <deque>
#include <numeric>

#include "base/checksum.hpp"
#include "base/clock.hpp"
#include "base/executor.hpp"
#include "base/stop.hpp"
#include "base/text.hpp"

namespace mr::detail::fs {
namespace {

using namespace chunks;

constexpr unsigned errands_at_a_rank = 2;
constexpr std::size_t most_files_in_a_batch = 256;
constexpr std::size_t batches_for_a_disk = 2;

class Dispatcher {
 public:
  Dispatcher(Client& client, const std::vector<Assigned>& errands)
      : client_(client),
        errands_(errands),
        busy_(client.layout().disk_of_rank.size()),
        taken_(errands.size()) {
    for (std::size_t index = 0; index < errands.size(); ++index) queue(index);
  }

  // False once all is done.
  bool step(const OnDone& on_done) {
    on_done_ = &on_done;
    for (unsigned level = 1; level <= errands_at_a_rank && !failure_; ++level) {
      for (Rank rank = 0; rank < busy_.size(); ++rank) {
        if (busy_[rank] < level && !client_.line().is_lost(rank)) send_one(rank);
      }
    }
    if (std::accumulate(busy_.begin(), busy_.end(), 0U) == 0) {
      if (failure_) failure_->as<Nothing>();
      return false;
    }
    replies_->wait(0.1);
    replies_->run_posted();
    return true;
  }

 private:
  void queue(std::size_t index) {
    taken_[index] = false;
    for (const DiskId disk : errands_[index].disks) waiting_[disk].push_back(index);
    if (!errands_[index].only_there) anywhere_.push_back(index);
  }

  void send_one(Rank rank) {
    for (auto* queue : {&waiting_[client_.layout().disk_of_rank[rank]], &anywhere_}) {
      while (!queue->empty() && taken_[queue->front()]) queue->pop_front();
      if (queue->empty()) continue;
      const std::size_t index = queue->front();
      taken_[index] = true;
      ++busy_[rank];
      client_.line().call(rank, errands_[index].errand, nullptr,
                          [this, replies = replies_, rank, index](const Reply& reply) {
                            replies->post([=, this] { ended(rank, index, reply); });
                          });
      return;
    }
  }

  void ended(Rank rank, std::size_t index, const Reply& reply) {
    --busy_[rank];
    if (reply.fault == Fault::unreachable) return queue(index);
    if (!reply.fault) return (*on_done_)(errands_[index], reply);
    if (!failure_) failure_ = reply;
  }

  Client& client_;
  const std::vector<Assigned>& errands_;
  const OnDone* on_done_ = nullptr;
  std::optional<Reply> failure_;
  std::vector<unsigned> busy_;
  std::vector<bool> taken_;
  std::map<DiskId, std::deque<std::size_t>> waiting_;
  std::deque<std::size_t> anywhere_;
  // It outlives a stop, after which nothing that is posted runs.
  std::shared_ptr<Mailbox> replies_ = std::make_shared<Mailbox>();
};

}  // namespace

void stop_if_asked() {
  if (stop_request() != StopRequest::no)
    throw Error(Status::stopped, "stopped on a signal; run the same command again to carry on");
}

void run_errands(Client& client, Console& console, const std::vector<Assigned>& errands,
                 const OnDone& on_done) {
  std::uint64_t total = 0;
  for (const Assigned& each : errands) total += each.bytes;
  std::uint64_t done = 0;
  const OnDone count = [&](const Assigned& each, const Reply& reply) {
    done += each.bytes;
    if (on_done) on_done(each, reply);
  };
  const double started = steady_seconds();
  for (Dispatcher dispatcher(client, errands); dispatcher.step(count);) {
    stop_if_asked();
    console.progress(steady_seconds() - started, format_bytes(done) + " of " + format_bytes(total));
  }
}

std::vector<Transfer> Batches::cut(const Transfer& whole) const {
  std::vector<Transfer> pieces;
  for (std::uint64_t offset = 0; offset == 0 || offset < whole.file_size; offset += chunk_size_) {
    Transfer& piece = pieces.emplace_back(whole);
    piece.offset = offset;
    piece.size = std::min(chunk_size_, whole.file_size - offset);
  }
  return pieces;
}

void Batches::add(Transfer transfer) {
  bytes_ += transfer.size;
  transfers_.push_back(std::move(transfer));
}

std::vector<Batches::Batch> Batches::take() {
  const std::uint64_t most_bytes = std::min(chunk_size_, bytes_ / (batches_for_a_disk * disks_));
  std::vector<Batch> batches;
  for (Transfer& transfer : std::exchange(transfers_, {})) {
    if (batches.empty() || batches.back().bytes + transfer.size > most_bytes ||
        batches.back().transfers.size() == most_files_in_a_batch) {
      batches.emplace_back();
    }
    batches.back().bytes += transfer.size;
    batches.back().transfers.push_back(std::move(transfer));
  }
  return batches;
}

void Comparisons::add(const Transfer& whole, std::function<void()> if_different) {
  if (whole.file_size == 0) return;
  if_different_[whole.stored] = std::move(if_different);
  for (Transfer& piece : batches_.cut(whole)) batches_.add(std::move(piece));
}

void Comparisons::run(Console& console) {
  std::vector<Assigned> errands;
  for (const auto& batch : batches_.take())
    errands.push_back({errand::Compare{batch.transfers}, batch.bytes, disks_of(client_, batch)});
  std::set<std::string> differing;
  run_errands(client_, console, errands, [&](const Assigned& /*done*/, const Reply& reply) {
    for (std::string& path : reply.as<errand::Compare::Answer>()) differing.insert(std::move(path));
  });
  for (const std::string& path : differing) if_different_.at(path)();
}

std::vector<DiskId> disks_of(Client& client, const Batches::Batch& batch) {
  const Transfer& transfer = batch.transfers.at(0);
  if (transfer.size == 0) return {};
  const FileStatus expected{.size = transfer.file_size, .modified_ns = transfer.modified_ns};
  const std::uint64_t index = transfer.offset / client.chunk_size();
  const auto located = client.locate(transfer.stored, index, &expected);
  return located->chunks.at(index - located->index).disks;
}

std::string stamp_of(const std::string& name, std::uint64_t size, std::int64_t time_ns) {
  return fmt::format("{:016x}-{:x}-{:x}", checksum(name), size, time_ns);
}

std::string transfer_summary(std::size_t files, std::uint64_t bytes, std::uint64_t copied,
                             double seconds) {
  return fmt::format(
      "{} ({}) in {}{}", counted(static_cast<std::int64_t>(files), "file"), format_bytes(bytes),
      format_seconds(seconds),
      copied < bytes ? "; " + format_bytes(bytes - copied) + " was there already" : "");
}

}  // namespace mr::detail::fs
