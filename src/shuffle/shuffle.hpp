#pragma once

#include "base/stall_watch.hpp"
#include "shuffle/collective_transport.hpp"
#include "shuffle/direct_transport.hpp"

namespace mr::detail {

// A worker's side of the shuffle: it fetches partitions for the worker's reduces, and serves its
// site's map outputs to the others. Main thread only.
class Shuffle {
 public:
  struct Setup {
    WorkerId self = 0;
    std::uint32_t maps = 0;
    Budget budget;
    MPI_Comm column = MPI_COMM_NULL;
    bool on_caller = false;  // it starts no threads
    std::function<void(const ToMaster&)> report;
    DirectTransport::Send send;
  };

  Shuffle(Setup setup, const SpillSpace& space, Mailbox& mailbox);

  // Ends the epoch before it, with all its fetches.
  void begin_epoch(ColumnPlan plan, SiteOutputs outputs);
  // The buffer may be read once message::Fetched has been reported, with the request's id.
  std::shared_ptr<FetchBuffer> fetch(const FetchRequest& request) {
    return exchange_->fetch(request);
  }
  void cancel(std::uint32_t id);
  void receive(WorkerId from, const ShuffleSignal& signal, Bulk message) {
    direct_.receive(from, signal, std::move(message));
  }
  // Returns whether anything moved.
  bool poll(double now);
  bool is_expecting(double now) const;

  // The worker will fetch no more, but goes on serving until the whole column has said so.
  void leave_when_all_are_done();
  // For good. The column's rounds end once all its members have called it.
  void stop();
  // Whether a collective call is unfinished, and whether there is still hope that it will finish.
  bool is_in_flight() const { return collective_ && !collective_->is_closed(); }
  bool is_closing() const {
    return is_in_flight() && !collective_->is_broken() && !is_point_to_point_;
  }
  bool idle() { return context_.reader.idle() && context_.unpacker.idle(); }

  // Since the last call. Waiting for a disk counts.
  bool take_moved();
  // For how long one read of the disk has lasted, and the unpacking of one message. Call them
  // often.
  double seconds_in_read(double now);
  double seconds_in_unpacking(double now);

 private:
  MPI_Comm column_;
  std::shared_ptr<PagePool> pool_;
  std::shared_ptr<Exchange> exchange_;
  std::optional<CollectiveTransport> collective_;
  DirectTransport direct_;
  bool is_point_to_point_ = false;
  std::uint64_t messages_ = 0;
  double next_report_ = 0;
  StallWatch reads_;
  StallWatch unpacking_;
  ShuffleContext context_;  // last, so that its threads end first
};

}  // namespace mr::detail
