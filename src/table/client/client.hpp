#pragma once

#include <mutex>
#include <span>

#include "table/protocol.hpp"

namespace mr::detail::tables {

struct ClientOptions {
  Rank rank = 0;
  Rank ranks = 1;
  std::string role;
  double timeout = 30;
};

class Patience;

// Finds tablets, through the lock service, the root tablet and METADATA, and remembers where they
// are. Any thread may call.
class Client {
 public:
  // Some rows of one tablet, by their places in the list that was given.
  struct Group {
    TabletLocation tablet;
    std::vector<std::uint32_t> members;
  };
  struct Writer {
    WriterId id = 0;
    std::uint64_t number = 0;  // of its last mutation
  };

  Client(std::shared_ptr<RpcChannel> channel, ClientOptions options)
      : channel_(std::move(channel)), options_(std::move(options)) {}

  RpcChannel& channel() const { return *channel_; }
  const ClientOptions& options() const { return options_; }
  // From now on a call fails, and does not try again.
  void close() { closed_ = true; }
  bool is_closed() const { return closed_; }

  // Each group has a rank, and no tablet has two groups.
  std::vector<Group> group(const std::string& table, std::span<const std::string_view> rows,
                           Patience& patience);
  // It is no longer where group() said.
  void forget(const std::string& table, const TabletLocation& tablet);

  std::vector<Schema> schemas(const std::string& prefix = {});
  // Refuses a table that is not there.
  std::shared_ptr<const Schema> schema(const std::string& table, bool afresh);
  TableJob administer(of_master::Administer request);

  // Each tablet keeps a receipt for each writer, so there should be few.
  Writer borrow_writer();
  void return_writer(Writer writer);

 private:
  using Tablets = std::map<std::string, TabletLocation, std::less<>>;  // by first row

  static const TabletLocation* find(const Tablets& tablets, std::string_view row);
  static void remember(Tablets& tablets, TabletLocation tablet);
  std::optional<TabletLocation> cached(const std::string& table, std::string_view row);
  // Returns why it could not, if so.
  std::string look_up(const std::string& table, std::string_view row, Patience& patience);

  const std::shared_ptr<RpcChannel> channel_;
  const ClientOptions options_;
  std::atomic<bool> closed_{false};

  std::mutex mutex_;                       // for what follows
  std::map<std::string, Tablets> tables_;  // METADATA has no name
  std::map<std::string, std::shared_ptr<const Schema>> schemas_;
  std::vector<Writer> idle_writers_;
};

// How long one call goes on trying. Its calls throw when it is time to give up.
class Patience {
 public:
  explicit Patience(Client& client) : client_(client) { renew(); }

  of_host::Whereabouts whereabouts();
  // With `endless`, it waits for as long as the other rank lives.
  Reply await(std::future<Reply> reply, bool endless = false);
  // Before another try, after one that failed for this reason.
  void pause(const std::string& why);
  // The same if the reply says that another try may do better. Otherwise it throws the reply.
  void pause(const Reply& failure);
  void renew();

 private:
  void require_time(const std::string& why);

  Client& client_;
  double deadline_ = 0;
  double pause_ = 1e-4;
  int files_gone_ = 0;
};

}  // namespace mr::detail::tables
