#include "table/client/write_stream.hpp"

#include "base/buffer.hpp"
#include "base/deferred_writes.hpp"

namespace mr::detail::tables {

WriteStream::WriteStream(std::shared_ptr<Client> client, std::string table,
                         std::optional<Client::Writer> writer)
    : client_(std::move(client)),
      table_(std::move(table)),
      has_borrowed_(!writer),
      writer_(writer ? *writer : client_->borrow_writer()) {}

WriteStream::~WriteStream() {
  if (has_borrowed_) client_->return_writer(writer_);
}

// The check is so that a mistake fails its task, and not the commit of the whole job.
bool WriteStream::defer(std::string_view row, std::string_view changes) {
  const auto deferred = has_borrowed_ ? DeferredWrites::current() : nullptr;
  if (!deferred) return false;
  const std::string& role = client_->options().role;
  if (Reply::of([&] { check_changes(*client_->schema(table_, false), role, changes); }).fault)
    check_changes(*client_->schema(table_, true), role, changes);
  deferred->add({DeferredWrites::Kind::mutation, table_, row, changes});
  return true;
}

void WriteStream::add(std::string_view row, std::string_view changes) {
  constexpr std::size_t batch_size = 2 * MiB;
  if (defer(row, changes)) return;
  // A second mutation is a sign of many more.
  if (!filling_) {
    filling_ = empty_bulk(0);
  } else if (filling_->capacity() < batch_size) {
    const Bulk first = std::exchange(filling_, empty_bulk(batch_size + 64 * KiB));
    *filling_ += *first;
  }
  Mutation{++writer_.number, row, changes}.append_to(*filling_);
  if (filling_->size() >= batch_size) send();
}

void WriteStream::set(const Cell& cell) {
  require_row_key(cell.row);
  changes_.clear();
  Change{Change::Kind::set, cell.column, cell.time, cell.value}.append_to(changes_);
  add(cell.row, changes_);
}

Outcome WriteStream::flush() {
  send();
  if (!requests_.empty()) send();
  return outcome_;
}

void WriteStream::send() try {
  finish_sending();
  sending_ = std::move(filling_);
  if (!sending_) return;
  for (FieldReader fields(*sending_); !fields.done();) {
    const std::string_view rest = fields.rest();
    Mutation::read(fields);
    unsent_.push_back(rest.substr(0, rest.size() - fields.rest().size()));
  }
  Patience patience(*client_);
  start_requests(patience);
} catch (...) {
  filling_.reset();
  unsent_.clear();
  requests_.clear();
  throw;
}

// One for each server.
void WriteStream::start_requests(Patience& patience) {
  std::vector<std::string_view> rows;
  rows.reserve(unsent_.size());
  for (const std::string_view mutation : unsent_) {
    FieldReader fields(mutation);
    rows.push_back(Mutation::read(fields).row);
  }
  std::map<Rank, std::vector<Client::Group>> by_rank;
  for (Client::Group& group : client_->group(table_, rows, patience))
    by_rank[group.tablet.rank.value_or(0)].push_back(std::move(group));
  for (auto& [rank, groups] : by_rank) {
    of_server::Write write{table_, client_->options().role, writer_.id};
    std::size_t total = 0;
    for (const Client::Group& group : groups) {
      std::size_t size = 0;
      for (const std::uint32_t member : group.members) size += unsent_[member].size();
      write.groups.emplace_back(group.tablet.rows.start, size);
      total += size;
    }
    Bulk bulk = sending_;
    if (groups.size() > 1 || total != sending_->size()) {
      const auto chosen = empty_bulk(total);
      for (const Client::Group& group : groups) {
        for (const std::uint32_t member : group.members) *chosen += unsent_[member];
      }
      bulk = chosen;
    }
    requests_.push_back({std::move(groups), client_->channel().start(rank, write, bulk)});
  }
}

void WriteStream::finish_sending() {
  for (Patience patience(*client_); !requests_.empty();) {
    std::vector<std::uint32_t> failed;
    Reply worst;
    for (Request& request : std::exchange(requests_, {})) {
      const Reply reply = patience.await(std::move(request.reply));
      const auto results =
          reply.fault ? of_server::Write::Answer(request.groups.size(), {reply.fault, reply.bytes})
                      : reply.as<of_server::Write::Answer>();
      for (std::size_t index = 0; index < results.size(); ++index) {
        const auto& [fault, message, outcome] = results[index];
        const Client::Group& group = request.groups[index];
        outcome_ = outcome;
        if (!fault) continue;
        if (fault == Fault::unreachable) client_->forget(table_, group.tablet);
        if (!worst.fault || worst.fault == Fault::full ||
            (worst.fault == Fault::unreachable && fault != Fault::full))
          worst = {fault, message};
        failed.insert(failed.end(), group.members.begin(), group.members.end());
      }
    }
    std::ranges::sort(failed);
    std::vector<std::string_view> again;
    again.reserve(failed.size());
    for (const std::uint32_t member : failed) again.push_back(unsent_[member]);
    unsent_ = std::move(again);
    if (unsent_.empty()) return;
    patience.pause(worst);
    start_requests(patience);
  }
}

}  // namespace mr::detail::tables
