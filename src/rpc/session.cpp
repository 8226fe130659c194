#include "rpc/session.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <csignal>

#include "base/text.hpp"

namespace mr::detail {
namespace {

struct SharedResult {
  Method place = 0;  // in the program, so that ranks which have parted ways find out
  Status status = Status::done;
  std::string bytes;
  MR_FIELDS(place, status, bytes)
};

}  // namespace

Session::Session(World& world, std::string session_name, double started, double timeout)
    : name(std::move(session_name)),
      world_(world),
      started_(started),
      endpoint_(
          std::make_shared<RpcEndpoint>(world.everyone(), rank(), size(), world.site(), timeout)) {}

// A second, empty result lets the workers go on. Without it they could be deep in user code, and
// silent, while rank 0 still waits to hand the first to a frozen one.
std::string Session::share(Method place, const std::function<std::string()>& work) {
  const std::uint64_t conversation = start_conversation();
  std::vector<SharedResult> results;
  if (rank() == 0) {
    results.resize(2, {place});
    try {
      endpoint_->poll_during([&] { results[0].bytes = work(); });
    } catch (...) {
      results[0] = {place, current_error().status(), current_error().what()};
    }
    for (const SharedResult& result : results) {
      send(endpoint_->watched(), result, conversation);
      endpoint_->flush();
    }
    for (const Membership::Loss& loss : endpoint_->take_losses())
      print_lines(name, fmt::format("rank {} has stopped answering", loss.rank));
  } else {
    RpcService service(*endpoint_);
    service.on<SharedResult>(
        [&](SharedResult result, const Call&) { results.push_back(std::move(result)); },
        conversation);
    endpoint_->run_until([&] { return results.size() == 2 || endpoint_->is_lost(0); });
    if (results.size() < 2) throw Error(Status::failed, lost_master_message);
  }
  if (results[0].place != place)
    throw Error(Status::failed,
                "the ranks differ in their calls of the pipeline; all must make each");
  if (results[0].status != Status::done) throw Error(results[0].status, results[0].bytes);
  return std::move(results[0].bytes);
}

void Session::own_processes() {
  owns_processes_ = true;
  for (const std::string& process : world_.gather(to_bytes(ProcessId::self())))
    processes_.push_back(from_bytes<ProcessId>(process));
}

bool Session::signal(Rank rank, int signal) const {
  return rank != 0 && rank < processes_.size() &&
         processes_[rank].machine == processes_[0].machine && processes_[rank].is_here() &&
         kill(static_cast<pid_t>(processes_[rank].pid), signal) == 0;
}

void Session::close() {
  endpoint_->leave();
  endpoint_->close();
  if (membership().intact()) world_.close();
}

}  // namespace mr::detail
