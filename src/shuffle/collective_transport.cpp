#include "shuffle/collective_transport.hpp"

#include "rpc/keep_forever.hpp"

namespace mr::detail {

CollectiveTransport::CollectiveTransport(MPI_Comm column, std::vector<WorkerId> members)
    : column_(column), members_(std::move(members)) {
  round_->heard.resize(members_.size());
}

// A collective call cannot be cancelled, so what it may still write to must stay.
CollectiveTransport::~CollectiveTransport() {
  if (step_ != Step::pause && step_ != Step::closed) keep_forever(round_);
}

void CollectiveTransport::serve(std::shared_ptr<Exchange> exchange) {
  exchange_ = std::move(exchange);
  closing_ |= !exchange_;
  last_active_ = -1;
  resume_at_ = 0;
}

std::size_t CollectiveTransport::place_of(WorkerId worker) const {
  return static_cast<std::size_t>(std::ranges::lower_bound(members_, worker) - members_.begin());
}

bool CollectiveTransport::is_expecting(double now) const {
  return step_ == Step::data || (step_ <= Step::control && now - last_active_ < 2e-3);
}

bool CollectiveTransport::poll(double now) {
  if (last_active_ < 0) last_active_ = now;
  const bool has_news =
      closing_ != told_of_closing_ || (exchange_ && !must_repeat_ && exchange_->has_news());
  if (step_ == Step::pause && (has_news || now >= resume_at_)) start_control();
  bool moved = false;
  while (step_ == Step::control || step_ == Step::data) {
    int done = 0;
    enter(step_, MPI_Test(&request_, &done, MPI_STATUS_IGNORE));
    if (done == 0 || step_ == Step::broken) break;
    step_ == Step::control ? end_control(now) : end_data();
    moved = last_active_ == now;
  }
  return moved;
}

void CollectiveTransport::compose() {
  Exchange& exchange = *exchange_;
  const auto request = exchange.take_request();
  const auto offers = exchange.flow().take_offers();
  receiving_ = exchange.flow().take_grants();
  auto& told = round_->told;
  told.assign(members_.size(), {.epoch = exchange.plan().epoch,
                                .grants_any = !receiving_.empty(),
                                .says_any = request || !offers.empty() || !receiving_.empty()});
  for (const WorkerId source : exchange.plan().sources)
    told[place_of(source)].request = request.value_or(FetchRequest{});
  for (const Exchange::Message& offer : offers) told[place_of(offer.peer)].offer = offer.size;
  for (const Exchange::Message& grant : receiving_) told[place_of(grant.peer)].grant = true;
}

void CollectiveTransport::start_control() {
  if (!exchange_) {
    round_->told.assign(members_.size(), {});
  } else if (std::exchange(round_->exchange, exchange_) != exchange_ || !must_repeat_) {
    compose();
  }
  told_of_closing_ = closing_;
  for (Word& word : round_->told) word.closing = closing_;
  enter(Step::control,
        MPI_Ialltoall(round_->told.data(), sizeof(Word), MPI_BYTE, round_->heard.data(),
                      sizeof(Word), MPI_BYTE, column_, &request_));
}

// Every member hears the same epochs and flags, so all take the same step next.
void CollectiveTransport::end_control(double now) {
  const std::vector<Word>& heard = round_->heard;
  step_ = std::ranges::all_of(heard, &Word::closing) ? Step::closed : Step::pause;
  must_repeat_ = heard[0].epoch == 0 ||
                 std::ranges::count(heard, heard[0].epoch, &Word::epoch) != std::ssize(heard);
  if (!must_repeat_ && std::ranges::any_of(heard, &Word::says_any)) last_active_ = now;
  resume_at_ = now + pause_between_rounds(now - last_active_, members_.size());
  if (must_repeat_ || step_ == Step::closed) return;

  Exchange& exchange = *round_->exchange;
  sending_.clear();
  for (std::size_t place = 0; place < heard.size(); ++place) {
    if (heard[place].request.id != 0) exchange.on_request(members_[place], heard[place].request);
    if (heard[place].offer != 0) exchange.flow().on_offer(members_[place], heard[place].offer);
    if (heard[place].grant) sending_.push_back(exchange.flow().on_grant(members_[place]));
  }
  if (std::ranges::any_of(heard, &Word::grants_any)) start_data();
}

void CollectiveTransport::start_data() {
  Round& round = *round_;
  const auto describe = [&](const auto& messages, std::vector<int>& sizes,
                            std::vector<int>& offsets) {
    sizes.assign(members_.size(), 0);
    offsets.assign(members_.size(), 0);
    for (const Exchange::Message& message : messages) {
      sizes[place_of(message.peer)] = static_cast<int>(message.size);
      offsets[place_of(message.peer)] = static_cast<int>(round.exchange->offset_of(message));
    }
  };
  describe(sending_, round.send_sizes, round.send_offsets);
  describe(receiving_, round.receive_sizes, round.receive_offsets);
  enter(Step::data, MPI_Ialltoallv(round.exchange->outgoing(), round.send_sizes.data(),
                                   round.send_offsets.data(), MPI_BYTE, round.exchange->incoming(),
                                   round.receive_sizes.data(), round.receive_offsets.data(),
                                   MPI_BYTE, column_, &request_));
}

void CollectiveTransport::end_data() {
  step_ = Step::pause;
  for (const Exchange::Message& message : sending_) round_->exchange->on_sent(message);
  for (const Exchange::Message& message : receiving_) round_->exchange->unpack(message);
}

}  // namespace mr::detail
