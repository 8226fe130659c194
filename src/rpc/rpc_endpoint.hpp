#pragma once

#include <mutex>
#include <span>
#include <thread>

#include "base/clock.hpp"
#include "base/executor.hpp"
#include "rpc/envelope.hpp"
#include "rpc/heartbeat_relay.hpp"
#include "rpc/mpi_link.hpp"

namespace mr::detail {

inline constexpr const char* lost_master_message =
    "lost contact with rank 0; run the same command again to carry on";

// What a handler is given beside the request.
struct Call {
  Rank from = 0;
  Bulk bulk;
  Respond respond;  // empty for a one-way message
};

// A rank's one connection to the others. It carries calls and messages to the services that have
// registered with it, and sends the heartbeats from which the Membership knows who is alive. Only
// the main thread may call MPI, so other threads' calls leave when that thread next polls.
class RpcEndpoint final : public RpcChannel {
 public:
  // It must only hand the request to another thread, or queue it.
  using Handler = std::function<void(std::string_view request, Call)>;
  enum class Activity { idle, expecting, busy, finished };

  RpcEndpoint(MPI_Comm comm, Rank rank, Rank ranks, std::span<const Rank> site, double timeout);

  void call_method(Rank rank, Method method, std::string request, Bulk bulk, Respond then) override;
  bool is_lost(Rank rank) override;
  // On the main thread these two poll meanwhile.
  Reply wait(std::future<Reply> reply) override;
  bool wait_for(const std::future<Reply>& reply, double seconds) override;
  std::set<Rank> lost();

  // The rest is for the main thread.
  // Requests that come before their handler are kept for it. An empty handler ends the method.
  void set_handler(Method method, Handler handler);
  // A one-way message. Those of one sender arrive in order, and are also sent to a lost rank.
  void send(std::span<const Rank> ranks, Method method, std::string message,
            const Bulk& bulk = nullptr);
  // Saves rank 0 an introduction, if the other rank does the same.
  void connect(Rank rank);
  // Polls MPI and runs the mailbox until `step` has finished. When nothing has arrived it sleeps
  // for up to 2 ms, or 0.2 ms while `step` is expecting something.
  void run(const std::function<Activity()>& step,
           const std::shared_ptr<Mailbox>& mailbox = std::make_shared<Mailbox>());
  void run_until(const std::function<bool()>& finished, Activity meanwhile = Activity::idle);
  // Runs `work` on another thread, and polls meanwhile.
  void poll_during(const Work& work);
  // Polls until MPI has taken all that was sent to ranks that are alive.
  void flush();
  // Says goodbye, and waits until the ranks that this one watches have done so too, or are lost.
  void leave();
  // From now on every call fails, and so do those that wait.
  void close();

  // The workers on rank 0, and rank 0 on a worker.
  const std::vector<Rank>& watched() const { return watched_; }
  // For a moment after each call or reply it then polls without sleeping, since a sleep takes
  // longer than a call that is answered from memory.
  void set_eager(bool eager) { eager_ = eager; }
  void set_timeout(double seconds);
  const Membership& membership() const { return membership_; }
  void set_impatient(bool impatient) { membership_.set_impatient(impatient); }
  void give_up_collectives() { membership_.give_up_collectives(); }
  std::vector<Membership::Loss> take_losses() { return membership_.take_losses(); }

 private:
  using Kind = Envelope::Kind;
  struct Outgoing {
    Rank to;
    Bulk head;
    Bulk bulk;
  };
  struct PendingCall {
    Rank rank;
    Respond then;
    double deadline;
  };

  static Bulk seal(const Envelope& envelope, std::string bytes, const Bulk& bulk = nullptr);
  void post(Rank to, const Envelope& envelope, std::string bytes, Bulk bulk);
  void transmit(Outgoing message);
  void dispatch(Method method, std::string request, Call call);
  bool poll();
  bool receive(MpiLink::Delivery& delivery);
  void receive_heartbeat(Rank from, const std::string& bytes);
  void send_heartbeat(Rank to, const Bulk& head);
  void send_heartbeats();
  void fail_hopeless_calls();
  Reply unreachable(Rank rank) const;

  const Rank rank_;
  std::vector<Rank> watched_;
  const std::thread::id main_thread_ = std::this_thread::get_id();
  std::optional<MpiLink> link_;  // empty with one rank
  HeartbeatRelay relay_;
  const std::set<Rank> neighbours_ = relay_.neighbours();  // those that it began with
  AwakeClock clock_;
  double next_heartbeat_ = 0;
  double next_check_ = 0;
  double last_call_ = -HUGE_VAL;
  bool eager_ = false;

  std::mutex mutex_;  // for what follows; the main thread may read without it
  Membership membership_;
  double now_ = 0;
  bool closed_ = false;
  std::shared_ptr<Mailbox> alarm_;  // on which the main thread sleeps
  std::uint64_t calls_ = 0;
  std::map<std::uint64_t, PendingCall> pending_;
  std::vector<Outgoing> outbox_;

  std::recursive_mutex handlers_mutex_;
  std::map<Method, Handler> handlers_;
  std::map<Method, std::vector<std::pair<std::string, Call>>> early_requests_;
};

// Handlers that are registered with the endpoint for as long as this object lasts.
class RpcService {
 public:
  explicit RpcService(RpcEndpoint& endpoint) : endpoint_(endpoint) {}
  RpcService(const RpcService&) = delete;
  RpcService& operator=(const RpcService&) = delete;
  ~RpcService() { close(); }

  // `handle` takes the Request and the Call. A `conversation` tells apart the messages of, say, one
  // stage from those of the next.
  template <class Request, class Handle>
  void on(Handle handle, std::uint64_t conversation = 0) {
    endpoint_.set_handler(methods_.emplace_back(method_of<Request>() + conversation),
                          [handle](std::string_view bytes, Call call) {
                            handle(from_bytes<Request>(bytes), std::move(call));
                          });
  }
  void close() {
    for (const Method method : std::exchange(methods_, {})) endpoint_.set_handler(method, {});
  }

 private:
  RpcEndpoint& endpoint_;
  std::vector<Method> methods_;
};

}  // namespace mr::detail
