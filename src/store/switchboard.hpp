#pragma once

#include <mutex>
#include <set>

#include "base/clock.hpp"
#include "base/executor.hpp"
#include "rpc/mesh.hpp"
#include "store/line.hpp"

namespace mr::detail::chunks {

// Carries calls over MPI, which only the main thread may speak, and knows who lives: rank 0 hears
// from all, and tells them. Calls within a rank do not wait for the main thread.
class RpcEndpoint final : public RpcChannel {
 public:
  // It only hands the request to another thread.
  using Handler = std::function<void(Rank from, Request, Bulk, Respond)>;

  RpcEndpoint(MPI_Comm comm, Rank rank, Rank ranks, double timeout);

  void call(Rank rank, Request request, Bulk bulk, Respond then) override;
  bool is_lost(Rank rank) override;
  // On the main thread it polls meanwhile.
  Reply wait(std::future<Reply>& reply) override;
  std::vector<Rank> lost();

  // The rest is for the main thread.
  void set_handler(Handler handler);
  // `wake` ends the main thread's nap; empty to use pause()'s.
  void set_waker(Work wake);
  // True if it did something.
  bool poll();
  // Whether data has moved lately, so that naps should be short.
  bool lively() const { return steady_seconds() - last_traffic_ < 0.05; }
  // Polls, or naps if there is nothing to do.
  void pause();
  bool intact() const { return intact_; }
  // Hands over what is left to send. Then every call fails.
  void close();

 private:
  struct Envelope {
    enum class Kind : std::uint8_t { ping, request, reply };
    Kind kind = Kind::ping;
    std::uint64_t call = 0;
    std::optional<Fault> fault;
    std::string bytes;
    MR_FIELDS(kind, call, fault, bytes)
  };
  struct Letter {
    Rank to;
    Envelope envelope;
    Bulk bulk;
  };
  struct Waiting {
    Rank rank;
    Respond then;
    double deadline;
  };

  void post(Letter letter);
  void handle(Rank from, Request request, Bulk bulk, Respond then);
  bool receive(Mesh::Delivery& delivery);
  void beat();
  void set_lost(std::set<Rank> lost);
  Reply unreachable(Rank rank) const;

  const Rank rank_;
  const double timeout_;
  const std::thread::id main_thread_ = std::this_thread::get_id();
  std::unique_ptr<Mesh> mesh_;  // null with one rank
  AwakeClock clock_;
  std::vector<double> heard_;
  double last_beat_ = 0;
  double last_traffic_ = 0;
  bool intact_ = true;
  Mailbox alarm_;

  std::mutex mutex_;  // for what follows
  double now_ = 0;
  Work wake_;
  std::set<Rank> lost_;
  bool closed_ = false;
  std::uint64_t calls_ = 0;
  std::map<std::uint64_t, Waiting> waiting_;
  std::vector<Letter> outbox_;

  std::recursive_mutex handler_mutex_;
  Handler handler_;
};

}  // namespace mr::detail::chunks
