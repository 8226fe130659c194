#include "store/mount.hpp"

#include "base/errors.hpp"
#include "base/host/machine.hpp"

namespace mr::detail::chunks {
namespace {

using Failure = std::pair<Status, std::string>;

Failure current_failure() {
  try {
    throw;
  } catch (const Error& error) {
    return {error.status(), error.what()};
  } catch (...) {
    return {Status::failed, current_exception_message()};
  }
}

}  // namespace

Mount::Mount(World& world, const MountOptions& options)
    : board_(std::make_shared<RpcEndpoint>(world.everyone(), world.rank(), world.size(),
                                           options.timeout)),
      on_closed_(options.on_closed) {
  if (mounted_volume()) refuse("a process can use one store at a time");
  if (world.rank() == 0) master_ = std::make_unique<StoreMaster>(options, *board_, world.size());
  board_->set_handler([this](Rank from, Request request, Bulk bulk, Respond then) {
    const auto dispatch = [&]<class Kind>(Kind& each) {
      if constexpr (std::is_same_v<Kind, MasterRequest>) {
        master_->handle(from, std::move(each), std::move(then));
      } else if (!server_) {
        then({Fault::unreachable, "the rank is not ready"});
      } else {
        server_->handle(std::move(each), std::move(bulk), std::move(then));
      }
    };
    std::visit(dispatch, request);
  });
  try {
    join(static_cast<Rank>(world.rank()));
  } catch (...) {
    const Failure failure = current_failure();
    close({failure, true});
    throw Error(failure.first, failure.second);
  }
}

void Mount::join(Rank rank) {
  const Layout welcome = board_->ask_master(of_master::Hello{});
  disk_ = std::make_shared<WatchedDisk>(welcome.config, welcome.launch, welcome.timeout);
  server_ = std::make_unique<ChunkServer>(disk_);
  of_master::Join join{node_name()};
  // The main thread stays free to answer, however slow the disk.
  auto claimed = std::async(std::launch::async, [&] {
    try {
      join.has_disk = disk_->run(&Disk::is_there);
      join.first_on_disk = disk_->run([rank](const Disk& disk) { return disk.claim(rank); });
      join.has_disk = true;
    } catch (...) {
      const Reply failure = Reply::of_failure();
      join.problem = failure.answer;
      join.has_disk &= failure.fault != Fault::hung;
    }
    return Reply{};
  });
  board_->wait(claimed);
  cleans_disk_ = join.first_on_disk == rank;
  client_ = std::make_shared<Client>(board_, board_->ask_master(join), rank, disk_);
  server_->set_client(client_);
  mount_volume(client_);
}

Mount::~Mount() { take_down(); }

// The server's threads may still answer the master, and the master's may still call the board.
void Mount::take_down() {
  if (client_ && mounted_volume() == client_) mount_volume(nullptr);
  if (server_) server_->stop();
  if (server_ && !client_) server_->set_client(nullptr);
  board_->close();
  server_.reset();
  master_.reset();
}

of_master::Farewell Mount::close(const of_master::Leave& leave) {
  const Reply reply = board_->exchange(0, MasterRequest(leave));
  auto farewell = reply.fault
                      ? of_master::Farewell{Failure(Status::failed, reply.answer), {0}, true}
                      : reply.as<of_master::Farewell>();
  if (disk_ && farewell.hurry) disk_->watchdog().hurry();
  take_down();
  if (on_closed_) on_closed_(board_->intact() && farewell.lost.empty(), farewell.lost);
  if (reply.fault || !cleans_disk_) return farewell;
  try {
    disk_->run(&Disk::clean_up);
  } catch (const StoreError&) {
    return farewell;  // the next launch removes what is left
  }
  return farewell;
}

std::vector<Rank> Mount::run_and_close(const Work& work) {
  of_master::Leave leave;
  auto done = std::async(std::launch::async, [&] {
    try {
      work();
    } catch (...) {
      leave.failure = current_failure();
    }
  });
  while (done.wait_for(std::chrono::seconds(0)) != std::future_status::ready) board_->pause();
  const of_master::Farewell farewell = close(leave);
  if (farewell.failure) throw Error(farewell.failure->first, farewell.failure->second);
  return farewell.lost;
}

}  // namespace mr::detail::chunks
