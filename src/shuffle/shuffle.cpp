#include "shuffle/shuffle.hpp"

namespace mr::detail {

Shuffle::Shuffle(Setup setup, const SpillSpace& space, Mailbox& mailbox)
    : column_(setup.column),
      direct_(std::move(setup.send)),
      context_{setup.self,
               setup.maps,
               setup.budget,
               space,
               mailbox,
               std::move(setup.report),
               Executor(setup.on_caller),
               Executor(setup.on_caller)} {}

void Shuffle::begin_epoch(ColumnPlan plan, SiteOutputs outputs) {
  if (exchange_) exchange_->stop();
  const Budget& budget = context_.budget;
  if (!pool_) {
    // The list of the site's outputs is paid for out of this share.
    const std::size_t list =
        std::min(outputs.outputs.size() * (sizeof(SiteOutputs::Output) + sizeof(OutputIndex::Gap)),
                 budget.partitions() / 2);
    pool_ = std::make_shared<PagePool>(budget.partitions() - list, 2 * small_segment(budget));
  }
  const bool collective = plan.collective && plan.members.size() > 1;
  if (collective && !collective_) collective_.emplace(column_, plan.members);
  exchange_ = std::make_shared<Exchange>(context_, std::move(plan), std::move(outputs));
  exchange_->start(pool_);
  if (collective) return collective_->serve(exchange_);
  if (collective_) collective_->serve(nullptr);
  is_point_to_point_ = true;
  direct_.serve(exchange_);
}

void Shuffle::cancel(std::uint32_t id) {
  if (exchange_) exchange_->cancel(id);
}

bool Shuffle::poll(double now) {
  // The first column speaks for the sites.
  if (exchange_ && exchange_->plan().members.front() == 0 && now >= next_report_) {
    next_report_ = now + 0.5;
    if (const message::Served served = exchange_->take_served(); served.microseconds > 0)
      context_.report(served);
  }
  const bool moved = direct_.poll();
  if (!collective_ || collective_->is_broken()) return moved;
  const bool round_moved = collective_->poll(now);
  if (collective_->is_broken()) context_.report(message::ColumnBroken{});
  return moved || round_moved;
}

bool Shuffle::is_expecting(double now) const {
  return is_point_to_point_ ? exchange_->is_fetching()
                            : collective_ && collective_->is_expecting(now);
}

void Shuffle::leave_when_all_are_done() {
  if (collective_) collective_->close();
}

void Shuffle::stop() {
  if (collective_) collective_->serve(nullptr);
  if (exchange_) exchange_->stop();
}

bool Shuffle::take_moved() {
  return exchange_ &&
         (std::exchange(messages_, exchange_->messages()) != exchange_->messages() || !idle());
}

double Shuffle::seconds_in_read(double now) {
  return reads_.still_for(exchange_ ? exchange_->reads() : 0, context_.reader.idle(), now);
}

double Shuffle::seconds_in_unpacking(double now) {
  return unpacking_.still_for(exchange_ ? exchange_->unpacked() : 0, context_.unpacker.idle(), now);
}

}  // namespace mr::detail
