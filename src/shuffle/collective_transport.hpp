#pragma once

#include <mpi.h>

#include "shuffle/exchange.hpp"

namespace mr::detail {

// Carries a column's shuffle in rounds. In each, MPI_Ialltoall carries the requests, offers and
// grants, and MPI_Ialltoallv then carries the messages that were granted. A round never waits for a
// disk: it takes what is ready. Main thread only.
class CollectiveTransport {
 public:
  // `members` are the ranks of `column`, in order.
  CollectiveTransport(MPI_Comm column, std::vector<WorkerId> members);
  CollectiveTransport(const CollectiveTransport&) = delete;
  CollectiveTransport& operator=(const CollectiveTransport&) = delete;
  ~CollectiveTransport();

  // Rounds move data once all members have the same epoch. Null also closes.
  void serve(std::shared_ptr<Exchange> exchange);
  // The rounds end when all members have called it.
  void close() { closing_ = true; }
  // Returns whether a call has completed.
  bool poll(double now);

  bool is_closed() const { return step_ == Step::closed; }
  bool is_broken() const { return step_ == Step::broken; }
  // Whether it is worth polling often.
  bool is_expecting(double now) const;

 private:
  enum class Step { pause, control, data, closed, broken };
  // What one member tells another in a round.
  struct Word {
    std::uint32_t epoch = 0;
    FetchRequest request;
    std::uint32_t offer = 0;  // the size of a message
    bool grant = false;
    // These are the same for all.
    bool grants_any = false;
    bool says_any = false;
    bool closing = false;
  };
  // All that MPI may use while a call is under way.
  struct Round {
    std::shared_ptr<Exchange> exchange;
    std::vector<Word> told;
    std::vector<Word> heard;
    std::vector<int> send_sizes, send_offsets, receive_sizes, receive_offsets;
  };

  std::size_t place_of(WorkerId worker) const;
  void compose();
  void start_control();
  void end_control(double now);
  void start_data();
  void end_data();
  void enter(Step next, int result) { step_ = result == MPI_SUCCESS ? next : Step::broken; }

  MPI_Comm column_;
  const std::vector<WorkerId> members_;
  std::shared_ptr<Exchange> exchange_;
  std::shared_ptr<Round> round_ = std::make_shared<Round>();
  bool must_repeat_ = false;  // the last words, since some member was in another epoch
  std::vector<Exchange::Message> sending_;
  std::vector<Exchange::Message> receiving_;
  MPI_Request request_ = MPI_REQUEST_NULL;
  Step step_ = Step::pause;
  bool closing_ = false;
  bool told_of_closing_ = false;
  double last_active_ = -1;
  double resume_at_ = 0;
};

}  // namespace mr::detail
