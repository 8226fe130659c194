#pragma once

#include <functional>
#include <memory>

#include "base/executor.hpp"
#include "job/messages.hpp"
#include "shuffle/streams.hpp"

namespace mr::detail {

// Drives a worker's side of one wave at a time: rounds on the main thread, and between them
// files on a thread of its own. Main thread only.
class Exchange {
 public:
  using Done = std::function<void(message::WaveDone)>;
  Exchange(MPI_Comm workers, Mailbox& mailbox, bool on_caller, Done done)
      : workers_(workers), mailbox_(mailbox), done_(std::move(done)), io_(on_caller) {}

  void start(const command::StartWave& wave, ShuffleStreams::Plan plan, std::size_t round_bytes);
  void poll();
  void cut();
  void abandon();

  bool active() const { return shuffle_ != nullptr; }
  // Whether MPI needs calling for the wave to go on.
  bool in_round() const { return in_round_; }
  bool idle() { return io_.idle(); }
  bool left_in_flight() const { return left_in_flight_; }
  // Since the last call. Waiting on a slow file system counts.
  bool take_moved() { return std::exchange(moved_, false) || !io_.idle(); }

 private:
  void on_io_thread(void (ShuffleStreams::*step)(), void (Exchange::*then)());
  void next_round();
  void finish();

  MPI_Comm workers_;
  Mailbox& mailbox_;
  Done done_;
  std::uint32_t wave_ = 0;
  std::shared_ptr<Round> round_;
  std::shared_ptr<ShuffleStreams> shuffle_;
  std::unique_ptr<RoundTransport> transport_;  // null with one member
  bool in_round_ = false;
  bool moved_ = false;
  bool left_in_flight_ = false;
  Executor io_;
};

}  // namespace mr::detail
