#pragma once

#include "table/client/client.hpp"

namespace mr::detail::tables {

// Mutations of one table on their way to its tablets. One batch is sent while the next is filled,
// and never two, so each tablet gets them in order. For one thread at a time.
class WriteStream {
 public:
  // By default it borrows a writer of the client's.
  WriteStream(std::shared_ptr<Client> client, std::string table,
              std::optional<Client::Writer> writer = {});
  WriteStream(const WriteStream&) = delete;
  WriteStream& operator=(const WriteStream&) = delete;
  ~WriteStream();

  // In a task it is deferred. After a throw, the mutations that were not yet acknowledged are
  // dropped; some of them may have been made.
  void add(std::string_view row, std::string_view changes);
  void set(const Cell& cell);
  // Returns what became of the last mutation, if all were for one tablet.
  Outcome flush();

 private:
  struct Request {
    std::vector<Client::Group> groups;
    std::future<Reply> reply;
  };

  bool defer(std::string_view row, std::string_view changes);
  void send();
  void start_requests(Patience& patience);
  void finish_sending();

  const std::shared_ptr<Client> client_;
  const std::string table_;
  const bool has_borrowed_;
  Client::Writer writer_;
  std::string changes_;
  std::shared_ptr<std::string> filling_;
  Bulk sending_;
  std::vector<std::string_view> unsent_;  // in sending_
  std::vector<Request> requests_;
  Outcome outcome_;
};

}  // namespace mr::detail::tables
