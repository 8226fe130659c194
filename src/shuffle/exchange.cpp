#include "shuffle/exchange.hpp"

namespace mr::detail {

void Exchange::start(const command::StartWave& wave, ShuffleStreams::Plan plan,
                     std::size_t round_bytes) {
  const std::size_t members = wave.members.size();
  if (!round_ || round_->send_sizes.size() != members) {
    round_ = std::make_shared<Round>(members, round_bytes);
  }
  wave_ = wave.wave;
  if (workers_ != MPI_COMM_NULL) {
    transport_ = wave.collective
                     ? make_collective_transport(workers_, round_)
                     : make_pairwise_transport(workers_, round_, wave.members, wave.wave);
  }
  shuffle_ = std::make_shared<ShuffleStreams>(std::move(plan), round_);
  on_io_thread(&ShuffleStreams::begin, &Exchange::next_round);
}

void Exchange::on_io_thread(void (ShuffleStreams::*step)(), void (Exchange::*then)()) {
  io_.run([this, shuffle = shuffle_, step, then] {
    ((*shuffle).*step)();
    mailbox_.post([this, shuffle, then] {
      moved_ = true;
      if (shuffle == shuffle_) (this->*then)();
    });
  });
}

void Exchange::next_round() {
  if (!transport_ || !transport_->needs_round())
    return on_io_thread(&ShuffleStreams::end, &Exchange::finish);
  transport_->start();
  in_round_ = true;
}

void Exchange::poll() {
  if (!in_round_) return;
  const RoundTransport::State state = transport_->poll();
  if (state == RoundTransport::State::done) {
    in_round_ = false;
    on_io_thread(&ShuffleStreams::turn, &Exchange::next_round);
  } else if (state == RoundTransport::State::broken) {
    abandon();
    done_({.wave = wave_, .broken = true});
  }
}

void Exchange::finish() {
  message::WaveDone done{
      .wave = wave_, .lost = shuffle_->lost(), .cause = shuffle_->cause_of_loss()};
  transport_.reset();
  shuffle_.reset();
  done_(std::move(done));
}

void Exchange::cut() {
  if (shuffle_) shuffle_->cut();
}

void Exchange::abandon() {
  if (!shuffle_) return;
  shuffle_->cut();
  left_in_flight_ |= transport_ != nullptr;
  transport_.reset();
  shuffle_.reset();
  round_.reset();
  in_round_ = false;
}

}  // namespace mr::detail
