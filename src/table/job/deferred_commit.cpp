#include "table/job/deferred_commit.hpp"

#include "base/deferred_writes.hpp"
#include "base/process_wide.hpp"
#include "base/stop.hpp"
#include "store/client/client.hpp"
#include "store/client/record_frame.hpp"
#include "table/client/write_stream.hpp"
#include "table/job/active_job.hpp"

namespace mr::detail::tables {
namespace {

// Joins records, since each append costs several syncs.
class JoinedAppends {
 public:
  explicit JoinedAppends(std::uint64_t writer) : writer_(writer) {}

  void add(const std::string& path, std::string_view record) {
    const auto store = chunks::mounted_client();
    if (!store) refuse_unmounted(store_name(path));
    if (size_ + chunks::record_header_size + record.size() >
        std::min<std::uint64_t>(store->chunk_size() / 4, 4 * MiB))
      flush();
    waiting_[path] += chunks::frame_record(writer_, ++number_, record);
    size_ += chunks::record_header_size + record.size();
  }

  void flush() {
    for (const auto& [path, frames] : std::exchange(waiting_, {}))
      chunks::mounted_client()->append(path, frames);
    size_ = 0;
  }

 private:
  const std::uint64_t writer_;
  std::uint64_t number_ = 0;
  std::map<std::string, std::string> waiting_;
  std::size_t size_ = 0;
};

}  // namespace

// Every try gives each write the same writer and number, by which tablets and readers know a
// repeat.
void commit_deferred(const std::vector<std::string>& paths, std::uint64_t job, std::size_t stage) {
  constexpr unsigned bits_in_a_stage = 44;
  JoinedAppends appends(job);
  std::map<std::string, WriteStream> tables;
  for (const std::string& path : paths) {
    DeferredWrites::read(path, [&](const DeferredWrites::Write& write) {
      if (stop_request() != StopRequest::no) throw Error(Status::stopped, "stopped on a signal");
      const std::string target(write.target);
      if (write.kind == DeferredWrites::Kind::append) return appends.add(target, write.bytes);
      auto table = tables.find(target);
      if (table == tables.end()) {
        const Client::Writer writer{ActiveJob::get()->record.number, stage << bits_in_a_stage};
        table = tables.try_emplace(target, ProcessWide<Client>::get(), target, writer).first;
      }
      table->second.add(write.row, write.bytes);
    });
  }
  appends.flush();
  for (auto& [name, stream] : tables) stream.flush();
}

}  // namespace mr::detail::tables
