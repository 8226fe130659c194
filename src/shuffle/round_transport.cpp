#include "shuffle/round_transport.hpp"

#include <algorithm>

#include "rpc/keep_forever.hpp"

namespace mr::detail {
namespace {

// Keeps the addresses of an unfinished round valid, but not its memory.
void abandon(const std::shared_ptr<Round>& round) {
  round->send.release_from(0);
  round->receive.release_from(0);
  keep_forever(round);
}

class CollectiveTransport final : public RoundTransport {
 public:
  CollectiveTransport(MPI_Comm comm, std::shared_ptr<Round> round)
      : comm_(comm), round_(std::move(round)) {
    const std::size_t members = round_->send_sizes.size();
    arrays_->offered.resize(members);
    arrays_->announced.resize(members);
    for (std::size_t member = 0; member < members; ++member) {
      arrays_->displacements.push_back(static_cast<int>(member * round_->slot));
    }
  }
  CollectiveTransport(const CollectiveTransport&) = delete;
  CollectiveTransport& operator=(const CollectiveTransport&) = delete;
  ~CollectiveTransport() override {
    if (step_ == Step::idle) return;
    abandon(round_);
    keep_forever(arrays_);
  }

  // The sizes go first, each with a bit that says whether its sender will need another round.
  void start() override {
    std::transform(round_->send_sizes.begin(), round_->send_sizes.end(), arrays_->offered.begin(),
                   [&](int size) { return 2 * size + (round_->more_to_send ? 1 : 0); });
    advance(Step::sizes, MPI_Ialltoall(arrays_->offered.data(), 1, MPI_INT,
                                       arrays_->announced.data(), 1, MPI_INT, comm_, &request_));
  }

  State poll() override {
    while (step_ == Step::sizes || step_ == Step::data) {
      int done = 0;
      advance(step_, MPI_Test(&request_, &done, MPI_STATUS_IGNORE));
      if (step_ == Step::broken) break;
      if (done == 0) return State::busy;
      if (step_ == Step::sizes) {
        send_data();
      } else {
        step_ = Step::idle;
      }
    }
    return step_ == Step::idle ? State::done : State::broken;
  }

  bool needs_round() const override { return anyone_has_more_; }

 private:
  enum class Step { idle, sizes, data, broken };
  struct Arrays {
    std::vector<int> offered;
    std::vector<int> announced;
    std::vector<int> displacements;
  };

  void advance(Step next, int result) { step_ = result == MPI_SUCCESS ? next : Step::broken; }

  void send_data() {
    anyone_has_more_ = false;
    for (std::size_t member = 0; member < arrays_->announced.size(); ++member) {
      round_->receive_sizes[member] = arrays_->announced[member] / 2;
      anyone_has_more_ |= arrays_->announced[member] % 2 != 0;
    }
    const int* displacements = arrays_->displacements.data();
    advance(Step::data,
            MPI_Ialltoallv(round_->send.data(), round_->send_sizes.data(), displacements, MPI_BYTE,
                           round_->receive.data(), round_->receive_sizes.data(), displacements,
                           MPI_BYTE, comm_, &request_));
  }

  MPI_Comm comm_;
  std::shared_ptr<Round> round_;
  std::shared_ptr<Arrays> arrays_ = std::make_shared<Arrays>();
  MPI_Request request_ = MPI_REQUEST_NULL;
  Step step_ = Step::idle;
  bool anyone_has_more_ = true;
};

class PairwiseTransport final : public RoundTransport {
 public:
  // The tag keeps a late message of an abandoned wave out of this one. MPI promises 32767.
  PairwiseTransport(MPI_Comm comm, std::shared_ptr<Round> round, std::vector<std::uint32_t> members,
                    std::uint32_t wave)
      : comm_(comm),
        round_(std::move(round)),
        members_(std::move(members)),
        tag_(static_cast<int>(wave % 32768)) {}
  PairwiseTransport(const PairwiseTransport&) = delete;
  PairwiseTransport& operator=(const PairwiseTransport&) = delete;
  ~PairwiseTransport() override {
    if (!transfers_.empty()) abandon(round_);
  }

  void start() override {
    for (std::size_t member = 0; member < members_.size(); ++member) {
      const int rank = static_cast<int>(members_[member]);
      round_->receive_sizes[member] = 0;
      if (round_->expecting[member]) {
        check(MPI_Irecv(round_->receive.data() + member * round_->slot,
                        static_cast<int>(round_->slot), MPI_BYTE, rank, tag_, comm_,
                        add_transfer(&round_->receive_sizes[member])));
      }
      if (round_->send_sizes[member] > 0) {
        check(MPI_Isend(round_->outgoing(member).data(), round_->send_sizes[member], MPI_BYTE, rank,
                        tag_, comm_, add_transfer(nullptr)));
      }
    }
  }

  State poll() override {
    while (!broken_ && !transfers_.empty()) {
      Transfer& last = transfers_.back();
      int done = 0;
      MPI_Status status;
      check(MPI_Test(&last.request, &done, &status));
      if (broken_) break;
      if (done == 0) return State::busy;
      if (last.received != nullptr) MPI_Get_count(&status, MPI_BYTE, last.received);
      transfers_.pop_back();
    }
    return broken_ ? State::broken : State::done;
  }

  bool needs_round() const override {
    return std::any_of(round_->send_sizes.begin(), round_->send_sizes.end(),
                       [](int size) { return size > 0; }) ||
           std::count(round_->expecting.begin(), round_->expecting.end(), true) > 0;
  }

 private:
  struct Transfer {
    MPI_Request request;
    int* received;  // null for a send
  };

  MPI_Request* add_transfer(int* received) {
    transfers_.push_back({MPI_REQUEST_NULL, received});
    return &transfers_.back().request;
  }
  void check(int result) { broken_ |= result != MPI_SUCCESS; }

  MPI_Comm comm_;
  std::shared_ptr<Round> round_;
  std::vector<std::uint32_t> members_;
  int tag_;
  std::vector<Transfer> transfers_;
  bool broken_ = false;
};

}  // namespace

Round::Round(std::size_t members, std::size_t bytes)
    : slot(std::max(bytes / std::max<std::size_t>(members - 1, 1), KiB)),
      send(slot * members),
      receive(slot * members),
      send_sizes(members),
      receive_sizes(members),
      expecting(members) {}

std::unique_ptr<RoundTransport> make_collective_transport(MPI_Comm workers,
                                                          std::shared_ptr<Round> round) {
  return std::make_unique<CollectiveTransport>(workers, std::move(round));
}

std::unique_ptr<RoundTransport> make_pairwise_transport(MPI_Comm workers,
                                                        std::shared_ptr<Round> round,
                                                        std::vector<std::uint32_t> members,
                                                        std::uint32_t wave) {
  return std::make_unique<PairwiseTransport>(workers, std::move(round), std::move(members), wave);
}

}  // namespace mr::detail
