#include "table/server/tablet_server.hpp"

namespace mr::detail::tables {

TabletServer::TabletServer(const Launch& launch, RpcChannel& channel, Rank rank,
                           const locks::LockSession& session, Work on_deposed)
    : on_deposed_(std::move(on_deposed)),
      context_{launch,
               session,
               {channel, rank, random_number() | first_random_writer},
               std::bind_front(&TabletServer::attempt, this)},
      reads_(std::bind_front(&TabletSet::view, &context_.tablets), *context_.cache,
             context_.budget.readahead()),
      maintenance_(
          context_, [this] { writes_.flush(); }, [this] { reads_.drop_cursors(); }),
      writes_(context_, [this] { maintenance_.start_flush(); }) {}

// The threads wait for each other, so none of their objects may go until all have ended their work.
TabletServer::~TabletServer() {
  stop();
  maintenance_.drain();
}

void TabletServer::stop() {
  stopped_ = true;
  context_.tablets.halt(elsewhere("its server has stopped"));
  context_.master.stop();
}

Reply TabletServer::attempt(const Work& work) {
  if (Reply halted = Reply::of([this] { context_.tablets.require_running(); }); halted.fault)
    return halted;
  Reply reply = Reply::of(work);
  if (!reply.fault || stopped_) return reply.fault ? elsewhere("its server has stopped") : reply;
  if (reply.fault == Fault::expired || reply.fault == Fault::unreachable) {
    stop();
    on_deposed_();
    return elsewhere("its server was taken for dead");
  }
  // Reads go on, of what is durable.
  reply.fault = Fault::failed;
  context_.tablets.halt(reply);
  Reply::of([&] { context_.master.commit({.failure = reply.bytes}); });
  return reply;
}

// If the session is valid after the read, no other server had the tablet when its view was taken.
Reply TabletServer::if_still_serving(Reply read) const {
  return !stopped_ && context_.session.is_valid()
             ? std::move(read)
             : elsewhere("its server has not heard from the lock service");
}

void TabletServer::take(of_server::Get get, Call call) {
  readers_.next().run([this, get = std::move(get), respond = std::move(call.respond)] {
    respond(if_still_serving(reads_.answer(get)));
  });
}

void TabletServer::take(of_server::Scan scan, Call call) {
  readers_.next().run([this, scan = std::move(scan), respond = std::move(call.respond)] {
    std::uint64_t cursor = 0;
    respond(if_still_serving(reads_.answer(scan, cursor)));
    reads_.read_ahead(cursor);
  });
}

}  // namespace mr::detail::tables
