#include <unistd.h>

#include "base/deferred_writes.hpp"
#include "base/errors.hpp"
#include "base/host/machine.hpp"
#include "base/text.hpp"
#include "mr/files.hpp"
#include "mr/store.hpp"
#include "rpc/callers_world.hpp"
#include "store/client/record_frame.hpp"
#include "store/mount.hpp"

namespace mr {

using namespace detail;
using namespace detail::chunks;

struct Store::Mounted {
  std::shared_ptr<Client> client;
};

namespace {

class StoredFile final : public Store::File {
 public:
  explicit StoredFile(const std::string& path) : file_(store_name(store_path(path))) {}
  std::uint64_t size() const override { return file_.size(); }
  std::string read(std::uint64_t offset, std::size_t size) override {
    return file_.read(offset, size);
  }

 private:
  RandomAccessFile file_;
};

class NewFile final : public Store::Writer {
 public:
  NewFile(std::shared_ptr<Client> client, const std::string& path, unsigned replicas)
      : client_(std::move(client)), create_{store_path(path), 0, replicas} {
    if (replicas > most_replicas) refuse("a file can have at most 5 replicas");
  }

  void write(std::string_view bytes) override {
    require_open();
    while (!bytes.empty()) {
      const std::string_view fitting = bytes.substr(0, client_->chunk_size() - chunk_.size());
      chunk_ += fitting;
      bytes.remove_prefix(fitting.size());
      if (chunk_.size() == client_->chunk_size()) send_chunk();
    }
  }

  void close() override {
    require_open();
    if (!chunk_.empty()) send_chunk();
    open_ = false;
    create_.modified_ns = now_ns();
    client_->channel().ask_master(create_);
  }

 private:
  void require_open() const {
    if (!open_) refuse(quote(store_name(create_.path)) + " has been closed, or has failed");
  }

  void send_chunk() {
    open_ = false;
    const auto fill = [&](std::uint32_t offset, std::span<char> to) {
      chunk_.copy(to.data(), to.size(), offset);
    };
    create_.chunks.push_back(
        client_->write_chunk(static_cast<std::uint32_t>(chunk_.size()), fill, create_.replicas));
    chunk_.clear();
    open_ = true;
  }

  std::shared_ptr<Client> client_;
  of_master::Create create_;
  std::string chunk_;
  bool open_ = true;
};

// Each thread is a writer, and so is its copy in a forked child.
std::pair<std::uint64_t, std::uint64_t> next_record_name() {
  thread_local pid_t process = 0;
  thread_local std::uint64_t writer = 0;
  thread_local std::uint64_t number = 0;
  if (std::exchange(process, getpid()) != getpid()) writer = random_number();
  return {writer, ++number};
}

}  // namespace

Store Store::current() {
  auto client = mounted_client();
  if (!client) refuse("no store is up; give --store, or use mr::with_store");
  return Store(std::make_shared<const Mounted>(Mounted{std::move(client)}));
}

std::vector<Store::Entry> Store::list(const std::string& path) const {
  std::vector<Entry> entries;
  for (const auto& entry :
       mounted_->client->channel().ask_master(of_master::List{store_path(path)})) {
    entries.push_back({store_name(entry.path), entry.directory, entry.size, entry.replicas});
  }
  return entries;
}

std::unique_ptr<Store::File> Store::open(const std::string& path) const {
  return std::make_unique<StoredFile>(path);
}

std::unique_ptr<Store::Writer> Store::create(const std::string& path, unsigned replicas) const {
  return std::make_unique<NewFile>(mounted_->client, path, replicas);
}

void Store::write(const std::string& path, std::string_view bytes, unsigned replicas) const {
  const auto writer = create(path, replicas);
  writer->write(bytes);
  writer->close();
}

void Store::rename(const std::string& from, const std::string& to) const {
  mounted_->client->rename({{from, to}});
}

void Store::remove(const std::string& path) const { mounted_->client->discard(path, {}); }

std::uint64_t Store::append(const std::string& path, std::string_view record) const {
  Client& client = *mounted_->client;
  if (record.size() > client.chunk_size() / 4) {
    refuse("a record can take a quarter of a chunk, which is " +
           format_bytes(client.chunk_size() / 4));
  }
  if (const auto writes = DeferredWrites::current()) {
    writes->add({DeferredWrites::Kind::append, store_path(path), {}, record});
    return deferred;
  }
  const auto [writer, number] = next_record_name();
  return client.append(path, frame_record(writer, number, record)) + record_header_size;
}

int Store::rank() const { return static_cast<int>(mounted_->client->rank()); }

int Store::ranks() const {
  return static_cast<int>(mounted_->client->layout().disk_of_rank.size());
}

void Store::barrier() const { mounted_->client->channel().ask_master(of_master::Barrier{}); }

std::vector<int> with_store(const std::string& directory, MPI_Comm comm,
                            const std::function<void(const Store&)>& body, double timeout) {
  if (!(timeout >= 0.5)) refuse("the timeout must be at least 0.5 seconds");
  World world = callers_world(comm, "mr::with_store");
  Session session(world, "store", steady_seconds(), timeout);
  const auto lost = Mount(session, {directory}).run_and_close([&] { body(Store::current()); });
  return {lost.begin(), lost.end()};
}

}  // namespace mr
