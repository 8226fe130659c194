#pragma once

#include "base/executor.hpp"
#include "shuffle/fetch_buffer.hpp"
#include "shuffle/message_packer.hpp"

namespace mr::detail {

// What all epochs of a worker's shuffle share. Reading and unpacking each have a thread, so they
// overlap with sending, and with the reduce.
struct ShuffleContext {
  WorkerId self = 0;
  std::uint32_t maps = 0;
  Budget budget;
  const SpillSpace& space;
  Mailbox& mailbox;
  std::function<void(const ToMaster&)> report;  // Fetched, Served, OutputsLost or ColumnBroken
  Executor reader;
  Executor unpacker;
};

// One worker in one epoch of the shuffle, as a source and as a reducer. A transport carries what it
// has to say to the other workers. Main thread only.
class Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  using Message = ShuffleFlow::Message;

  Exchange(ShuffleContext& context, ColumnPlan plan, SiteOutputs outputs);
  // Call it before any other.
  void start(std::shared_ptr<PagePool> pool);
  // It reads and reports no more. A transport may still finish a round with it.
  void stop();

  std::shared_ptr<FetchBuffer> fetch(const FetchRequest& request);
  void cancel(std::uint32_t id);
  bool is_fetching() const { return !fetches_.empty(); }
  std::uint64_t reads() const { return packer_->beats(); }
  message::Served take_served() { return packer_->take_served(); }
  std::uint64_t unpacked() const { return unpacked_; }
  std::uint64_t messages() const { return sent_ + unpacked_; }

  // The rest is for the transport.
  const ColumnPlan& plan() const { return plan_; }
  ShuffleFlow& flow() { return flow_; }
  bool has_news() const { return !requests_.empty() || flow_.has_news(); }
  // It is for each of plan().sources, which are those of the other sites.
  std::optional<FetchRequest> take_request();
  void on_request(WorkerId from, const FetchRequest& request);
  std::size_t offset_of(const Message& message) const { return message.slot * slots_.size; }
  char* outgoing() const { return packer_->memory().data(); }
  char* incoming() const { return incoming_->data(); }
  void on_sent(const Message& message);
  void unpack(const Message& message);

 private:
  // Runs `work` on the main thread, unless this epoch is over by then. Any thread may call the
  // result.
  template <class... Arguments>
  auto on_main_thread(void (Exchange::*work)(Arguments...));
  void wake_packer();
  void ask_sources(const FetchRequest& request);
  void on_packed(Message message);
  void on_lost(message::OutputsLost lost) { context_.report(std::move(lost)); }
  void on_unpacked(Message message, std::uint32_t completed);

  ShuffleContext& context_;
  ColumnPlan plan_;
  const std::size_t sites_;
  const MessageSlots slots_;
  FetchBuffer::Setup setup_;
  bool is_own_source_;
  bool stopped_ = false;
  ShuffleFlow flow_{slots_.count};
  std::shared_ptr<MessagePacker> packer_;
  std::shared_ptr<Buffer> incoming_;
  std::deque<FetchRequest> requests_;
  std::map<std::uint32_t, std::shared_ptr<FetchBuffer>> fetches_;
  std::uint64_t sent_ = 0;
  std::uint64_t unpacked_ = 0;
};

}  // namespace mr::detail
