#include "table/server/write_service.hpp"

#include "table/tablet/resolve.hpp"

namespace mr::detail::tables {
namespace {

constexpr const char* lapsed_message = "its server has not heard from the lock service";

}  // namespace

void WriteService::take(of_server::Write write, Call call) {
  std::unique_lock lock(mutex_);
  if (waiting_bytes_ > context_.budget.waiting_writes()) {
    lock.unlock();
    return call.respond({Fault::full});
  }
  waiting_bytes_ += call.bulk->size();
  waiting_.emplace_back(std::move(write), std::move(call));
  if (waiting_.size() == 1) thread_.run([this] { commit_waiting(); });
}

void WriteService::commit_waiting() {
  std::unique_lock lock(mutex_);
  const auto writes = std::exchange(waiting_, {});
  waiting_bytes_ = 0;
  lock.unlock();

  std::vector<of_server::Write::Answer> answers(writes.size());
  Reply ending = !context_.session.is_valid() ? elsewhere(lapsed_message) : context_.attempt([&] {
    for (std::size_t index = 0; index < writes.size(); ++index) {
      const auto& [write, call] = writes[index];
      FieldReader bulk(*call.bulk);
      for (const auto& [start, size] : write.groups)
        answers[index].push_back(write_group(write, start, bulk.bytes(size)));
    }
    if (log_ && log_->dirty()) log_->sync();
    context_.tablets.publish();
  });
  // An answer that logged nothing, as to a check that failed, has no seal to vouch for it.
  if (!ending.fault && !context_.session.is_valid()) ending = elsewhere(lapsed_message);
  for (std::size_t index = 0; index < writes.size(); ++index)
    writes[index].second.respond(ending.fault ? ending : Reply{{}, to_bytes(answers[index])});
  if (wants_split_ || context_.tablets.memtable().size() >= context_.budget.memtable())
    context_.attempt([this] { freeze(); });
}

of_server::WriteResult WriteService::write_group(const of_server::Write& write,
                                                 const std::string& start,
                                                 std::string_view mutations) {
  const auto target = context_.tablets.write_target({write.table, start}, write.writer);
  if (!target) return {Fault::unreachable, elsewhere().bytes};
  if (target->must_wait) return {Fault::full};
  const TabletView& view = target->view;

  LogRecord head{write.table, write.writer, target->last};
  bool reads = false;
  const Reply checked = Reply::of([&] {
    for (FieldReader fields(mutations); !fields.done();) {
      const Mutation mutation = Mutation::read(fields);
      if (!view.state->rows.contains(mutation.row)) return elsewhere();
      reads |= check_changes(*view.schema, write.role, mutation.changes);
      if (mutation.number <= target->last.number) mutations = fields.rest();
      head.receipt.number = mutation.number;
    }
    return Reply{};
  });
  if (checked.fault || mutations.empty())
    return {checked.fault, checked.bytes, target->last.outcome};

  next_time_ = std::max({next_time_, view.state->last_time + 1, wall_microseconds()});
  head.receipt.outcome = {};
  if (!reads) return make(view, head, mutations), of_server::WriteResult{};
  for (FieldReader fields(mutations); !fields.done();) {
    const Mutation mutation = Mutation::read(fields);
    std::string resolved;
    const Reply read = Reply::of([&] {
      Mutation{mutation.number, mutation.row,
               resolve_changes(view, mutation, next_time_, *context_.cache, head.receipt.outcome)}
          .append_to(resolved);
    });
    if (read.fault) return {read.fault, read.bytes};
    head.receipt.number = mutation.number;
    make(view, head, resolved);
  }
  return {.outcome = head.receipt.outcome};
}

void WriteService::make(const TabletView& target, LogRecord head, std::string_view mutations) {
  // The master knows of a log before it holds anything, so a successor finds all that count.
  if (!log_) {
    const Directory& directory = context_.launch.directory;
    log_name_ = file_name(context_.master.server(), ++context_.files, ".log");
    log_.emplace(directory.log(log_name_));
    sync_directory(directory.log());
    context_.master.commit({.new_log = log_name_});
  }
  head.receipt.time = next_time_;
  log_->append(std::array<std::string_view, 2>{to_bytes(head), mutations});
  log_->start_sync();
  MemTable& memtable = context_.tablets.memtable();
  for (FieldReader fields(mutations); !fields.done(); head.receipt.time = next_time_++)
    memtable.apply(*target.schema, Mutation::read(fields), next_time_);
  wants_split_ |= context_.tablets.note_write(target, head.writer, head.receipt, mutations.size());
}

void WriteService::freeze() {
  wants_split_ = false;
  if (!log_) return;
  log_.reset();
  context_.tablets.freeze(log_name_);
  on_frozen_();
}

void WriteService::flush() {
  run_and_wait(thread_, [this] { return context_.attempt([this] { freeze(); }); }).check();
  context_.tablets.wait_for_flush();
}

}  // namespace mr::detail::tables
