#pragma once

#include "rpc/session.hpp"
#include "store/master/file_service.hpp"

namespace mr::detail::chunks {

struct MountOptions {
  std::string directory;
  double time_limit = 0;  // from the start of the session; it cuts short the repairs at the end
  bool accept_rollback = false;
};

// Rank 0's part of a store: it gathers the ranks, serves them, and lets them go. All of it runs on
// one thread of its own, and no answer leaves before every change that it may reflect is in the
// log.
class StoreMaster {
 public:
  // Destroy it only once the endpoint is closed.
  StoreMaster(MountOptions options, Session& session);

 private:
  enum class Phase { gather, serve, closed };

  // `take` is given the request and the call, on the master's thread.
  template <class Request>
  void on(auto take);
  template <class... Requests>
  void pass_to_file_service();
  void on_thread(Work work);
  void answer(Respond then, Reply reply) {
    answers_.emplace_back(std::move(then), std::move(reply));
  }
  bool serving() const { return !failure_ && phase_ == Phase::serve; }
  void attempt(const Work& work);
  void flush();
  void tick();
  bool all_have_asked(std::size_t asked, const auto& has_asked) const;
  void lay_out();
  void meet();
  void begin_closing();
  bool may_close();
  void close();
  void write_inventory();

  const MountOptions options_;
  const Session& session_;
  RpcEndpoint& endpoint_ = *session_.endpoint();
  const Notice notice_;
  Phase phase_ = Phase::gather;
  std::optional<Reply> failure_;  // from then on, the answer to all
  Layout layout_;
  std::optional<Journal> journal_;
  std::optional<DiskMonitor> disks_;
  std::optional<FileService> files_;
  std::vector<std::pair<Respond, Reply>> answers_;
  bool flush_queued_ = false;

  // Those who wait for an answer.
  std::map<Rank, std::pair<of_master::Join, Respond>> joining_;
  std::vector<Respond> awaiting_repair_;
  std::map<Rank, std::vector<Respond>> at_barrier_;
  std::map<Rank, Respond> leaving_;

  double began_ = 0;
  double last_heartbeat_ = 0;
  bool balancing_ = false;
  bool checked_ = false;  // a caller has been told the health
  bool wrote_inventory_ = false;

  of_master::Farewell farewell_;
  std::optional<double> closing_since_;
  std::vector<Rank> woken_;
  bool heard_last_ = false;  // from the disks, after the last copy or removal
  bool told_of_restoring_ = false;

  Executor thread_{false};
  RpcService service_{endpoint_};
  Ticker ticker_;
};

}  // namespace mr::detail::chunks
