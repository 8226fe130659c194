#pragma once

#include "rpc/rpc_endpoint.hpp"
#include "table/files/log.hpp"
#include "table/server/server_context.hpp"
#include "table/tablet/log_record.hpp"

namespace mr::detail::tables {

// A server's one writing thread. It puts all mutations that wait into the memtable and the commit
// log, syncs that once, and only then lets them be read and acknowledges them.
class WriteService {
 public:
  // `on_frozen` must have the frozen generation flushed.
  WriteService(ServerContext& context, Work on_frozen)
      : context_(context), on_frozen_(std::move(on_frozen)) {}

  // These two are for any other thread.
  void take(of_server::Write write, Call call);
  // Returns once all that has been written is in SSTables.
  void flush();

 private:
  void commit_waiting();
  of_server::WriteResult write_group(const of_server::Write& write, const std::string& start,
                                     std::string_view mutations);
  void make(const TabletView& target, LogRecord head, std::string_view mutations);
  void freeze();

  ServerContext& context_;
  const Work on_frozen_;
  std::optional<LogWriter> log_;
  std::string log_name_;
  Timestamp next_time_ = 0;
  bool wants_split_ = false;

  std::mutex mutex_;  // for the next two
  std::vector<std::pair<of_server::Write, Call>> waiting_;
  std::size_t waiting_bytes_ = 0;
  Executor thread_{false};
};

}  // namespace mr::detail::tables
