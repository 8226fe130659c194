#include "store/mount.hpp"

namespace mr::detail::chunks {

Mount::Mount(Session& session, const MountOptions& options) : session_(session) {
  if (mounted_client()) refuse("a process can use one store at a time");
  if (session.rank() == 0) master_.emplace(options, session);
  try {
    join();
  } catch (...) {
    close(current_error().status(), current_exception_message());
    throw current_error();
  }
}

void Mount::join() {
  RpcEndpoint& endpoint = *session_.endpoint();
  const Rank rank = session_.rank();
  const Layout layout = endpoint.ask_master(of_master::GetConfig{});
  disk_ = std::make_shared<WatchedDisk>(layout.config, layout.launch, layout.timeout);
  server_.emplace(endpoint, disk_);
  of_master::Join join{node_name()};
  // The main thread stays free to answer, however slow the disk.
  endpoint.poll_during([&] {
    const Reply claimed = Reply::of([&] {
      join.has_disk = disk_->run(&Disk::is_there);
      join.first_on_disk = disk_->run([rank](const Disk& disk) { return disk.claim(rank); });
    });
    join.has_disk = !claimed.fault || (join.has_disk && claimed.fault != Fault::hung);
    join.problem = claimed.bytes;
  });
  cleans_disk_ = join.first_on_disk == rank;
  client_ = std::make_shared<Client>(session_.endpoint(), endpoint.ask_master(join), rank, disk_);
  server_->set_client(client_);
  mount_store(client_);
}

// The server's threads may be waiting for replies, which fail once the endpoint is closed.
void Mount::take_down() {
  if (client_ && mounted_client() == client_) mount_store(nullptr);
  if (server_) server_->stop();
  session_.endpoint()->close();
  server_.reset();
  master_.reset();
}

of_master::Farewell Mount::close(Status status, const std::string& message) {
  of_master::Leave leave{.hurry = status == Status::stopped || !client_};
  if (status != Status::done) leave.failure = {status, message};
  const Reply reply = session_.endpoint()->exchange(0, leave);
  auto farewell = reply.fault ? of_master::Farewell{{{Status::failed, reply.bytes}}, {0}, true}
                              : reply.as<of_master::Farewell>();
  if (disk_ && farewell.hurry) disk_->watchdog().hurry();
  session_.close();
  take_down();
  // If the disk hangs, the next launch removes what is left.
  if (!reply.fault && cleans_disk_) Reply::of([&] { disk_->run(&Disk::clean_up); });
  return farewell;
}

std::vector<Rank> Mount::run_and_close(const Work& work) {
  Error error(Status::done, "");
  try {
    session_.endpoint()->poll_during(work);
  } catch (...) {
    error = current_error();
  }
  const of_master::Farewell farewell = close(error.status(), error.what());
  if (farewell.failure) throw Error(farewell.failure->first, farewell.failure->second);
  return farewell.lost;
}

}  // namespace mr::detail::chunks
