#include "worker/worker.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/host/limits.hpp"
#include "base/text.hpp"
#include "format/input/access_points.hpp"
#include "format/output_names.hpp"
#include "worker/output_saver.hpp"
#include "worker/sampler.hpp"

namespace mr::detail {
namespace {

// How long the end of a job waits for a cancelled task before it cleans up around it.
constexpr double task_grace = 0.3;
// A disk under load may be silent for long. This is in units of --worker-timeout.
constexpr double busy_disk_timeouts = 10;
constexpr double read_timeouts = 2;
// A collective call cannot be cancelled, so it is given a moment to run out.
constexpr double closing_seconds = 2;

}  // namespace

template <class Request>
void Worker::serve(auto answer) {
  service_.on<Request>([this, answer](Request request, const Call& call) {
    requests_.run([answer, request = std::move(request), respond = call.respond] {
      respond(Reply::of([&] { return answer(request); }));
    });
  });
}

Worker::Worker(const StageContext& stage, Session& session, std::uint64_t conversation, bool unfit,
               std::shared_ptr<Mailbox> mailbox)
    : job_(stage.job),
      options_(stage.options),
      id_(std::max<Rank>(session.rank(), 1) - 1),
      session_(session),
      conversation_(conversation),
      service_(*session.endpoint()),
      mailbox_(std::move(mailbox)),
      hello_({.node = node_name(),
              .pid = getpid(),
              .node_memory = node_memory(),
              .process_memory = memory_within_limits(),
              .scratch_problem = unfit ? "a task of an earlier stage crashed or stuck there" : "",
              .job_problem = stage.problem,
              .switches = node_switches()}),
      scratch_(options_.scratch, options_.worker_timeout),
      committer_(stage.problem.empty() ? make_committer(options_) : nullptr),
      files_(options_.local) {
  service_.on<ToWorker>(
      [this](ToWorker received, const Call&) { received_.push_back(std::move(received)); },
      conversation);
  serve<RenameRequest>(std::mem_fn(&RenameRequest::carry_out));
  serve<IndexRequest>(find_access_points);
  serve<SampleRequest>(
      [this](const SampleRequest& request) { return sample_keys(job_, options_, request); });
  service_.on<ShuffleSignal>(
      [this](const ShuffleSignal& signal, const Call& call) {
        signals_.emplace_back(call.from - 1, signal, call.bulk);
      },
      conversation);
}

void Worker::greet(const ScratchRoot& root) {
  message::Hello hello = *std::exchange(hello_, std::nullopt);
  hello.scratch = root.path;
  hello.scratch_notice = root.passed_over;
  if (hello.scratch_problem.empty()) hello.scratch_problem = root.problem;
  send(hello);
}

bool Worker::step() {
  const double now = now_ = clock_.now();
  if (hello_) {
    if (!scratch_.root()) return false;
    greet(*scratch_.root());
  }
  bool news = !received_.empty();
  for (ToWorker& received : std::exchange(received_, {})) {
    if (closing_ == Closing::no) std::visit([this](auto& each) { handle(each); }, received);
  }
  if (closing_ == Closing::no && session_.membership().lost().contains(0)) {
    // Scratch stays, so that the next launch can use the finished maps.
    message::Finish finish{{Status::failed, lost_master_message}, true};
    handle(finish);
  }
  if (shuffle_) {
    for (auto& [from, signal, bulk] : std::exchange(signals_, {}))
      shuffle_->receive(from, signal, std::move(bulk));
    news |= shuffle_->poll(now);
  }
  if (attempts_) attempts_->poll();
  report_progress(now);
  closing_ == Closing::no ? watch_scratch(now) : wind_up(now);
  return news;
}

void Worker::report_progress(double now) {
  const bool stop_is_new = std::exchange(stop_told_, stop_request()) != stop_request();
  if (now - last_report_ < session_.membership().heartbeat_interval() && !stop_is_new) return;
  last_report_ = now;
  const bool moving = attempts_ && attempts_->take_moved();
  if (moving || !attempts_ || (attempts_->idle() && files_.idle())) task_moved_at_ = now;
  // Rank 0 hears only of changes, and of the shuffle a few times in each timeout.
  const bool shuffle_moved = shuffle_ &&
                             now - last_shuffle_report_ >= options_.worker_timeout / 4 &&
                             shuffle_->take_moved();
  if (shuffle_moved) last_shuffle_report_ = now;
  if (std::exchange(told_moving_, moving) != moving || shuffle_moved || stop_is_new)
    send(message::Progress{moving, shuffle_moved, stop_told_});
}

// Only while work stands still, so that a healthy job costs the disk nothing.
void Worker::watch_scratch(double now) {
  const bool stands_still = now - task_moved_at_ >= options_.worker_timeout;
  if (attempts_ && !work_directory_hung_) {
    const auto problem = committer_->work_directory_problem(now, stands_still);
    work_directory_hung_ = problem.has_value();
    if (problem) send(message::ScratchHung{*problem, true});
  }
  if (scratch_hung_ || !shuffle_) return;
  // A write may wait for all that the page cache holds, but a read waits only for its own bytes.
  const double busy = std::max(stands_still ? scratch_.silent_seconds(now) : 0,
                               shuffle_->seconds_in_unpacking(now));
  const double reading = std::max(shuffle_->seconds_in_read(now), attempts_->seconds_in_read(now));
  scratch_hung_ = busy > busy_disk_timeouts * options_.worker_timeout ||
                  reading > read_timeouts * options_.worker_timeout;
  if (scratch_hung_) send(message::ScratchHung{scratch_.silence_message()});
}

void Worker::handle(LaunchPlan& plan) {
  environment_ = std::make_unique<TaskEnvironment>();
  environment_->job = job_;
  environment_->skips_bad_records = options_.skip_bad_records > 0;
  environment_->budget = {plan.memory, scratch_.root()->in_memory, plan.reduces};
  environment_->space.scratch = scratch_.directory(plan, id_);
  environment_->space.label = scratch_label(plan.family);
  environment_->space.overflow =
      join(join(plan.metadata, checkpoint_name), fmt::format("spill-{}-{}", plan.token, id_));
  environment_->space.scratch_quota = environment_->budget.scratch();
  plan.work_directory = committer_->work_directory(plan.work_directory);
  environment_->plan = std::move(plan);
  attempts_ = std::make_unique<AttemptQueue>(*environment_, options_, *committer_, *mailbox_,
                                             [this](const ToMaster& message) { send(message); });
  const auto to_workers = [this](std::span<const WorkerId> workers, const ShuffleSignal& signal,
                                 const Bulk& bulk) {
    std::vector<Rank> ranks(workers.size());
    std::ranges::transform(workers, ranks.begin(), [](WorkerId worker) { return worker + 1; });
    session_.send(ranks, signal, conversation_, bulk);
  };
  shuffle_ = std::make_unique<Shuffle>(
      Shuffle::Setup{id_, environment_->plan.maps, environment_->budget, session_.world().column(),
                     options_.local, std::bind_front(&Worker::on_shuffle_report, this), to_workers},
      environment_->space, *mailbox_);
}

void Worker::handle(const message::CleanScratch& sweep) {
  if (!scratch_hung_) scratch_.sweep(environment_->plan, sweep.roots, sweep.this_launch_too);
}

void Worker::handle(const command::Cancel& cancel) {
  attempts_->cancel(cancel.attempt);
  drop_fetches();
}

// Those for which no reduce waits any more.
void Worker::drop_fetches() {
  for (auto fetch = fetches_.begin(); fetch != fetches_.end();) {
    const auto id = static_cast<std::uint32_t>(fetch->first);
    const bool awaited = attempts_->awaits(*fetch->second);
    fetch = awaited ? std::next(fetch) : fetches_.erase(fetch);
    if (!awaited) shuffle_->cancel(id);
  }
}

void Worker::handle(ColumnPlan& plan) {
  for (const WorkerId member : plan.members) {
    if (!plan.collective && member != id_) session_.endpoint()->connect(member + 1);
  }
  attempts_->end_maps();
  shuffle_->begin_epoch(std::move(plan), std::exchange(site_outputs_, {}));
}

void Worker::handle(const message::Reduces& order) {
  const command::RunReduces& reduces = order.reduces;
  const auto input = fetches_[reduces.attempt] =
      shuffle_->fetch({static_cast<std::uint32_t>(reduces.attempt),
                       reduces.task - environment_->plan.maps, reduces.count});
  for (std::uint32_t index = 0; index < reduces.count; ++index) {
    const auto given = std::ranges::find(order.orders, reduces.task + index, &TaskOrder::task);
    attempts_->add(given != order.orders.end()
                       ? *given
                       : TaskOrder{reduces.attempt + index, reduces.task + index},
                   input);
  }
}

void Worker::on_shuffle_report(const ToMaster& report) {
  if (closing_ != Closing::no) return;
  if (const auto* fetched = std::get_if<message::Fetched>(&report))
    attempts_->release(*fetches_.extract(fetched->attempt).mapped());
  send(report);
}

void Worker::handle(const message::Save& save) {
  if (scratch_hung_) return send(message::Saved{{}, true, scratch_.silence_message()});
  files_.run([this, outputs = save.outputs] {
    const std::string checkpoint = join(environment_->plan.metadata, checkpoint_name);
    save_outputs(outputs,
                 join(checkpoint, fmt::format("maps-{}-{}.pack", environment_->plan.token, id_)),
                 checkpoint + '/', stop_saving_, [this](message::Saved saved) {
                   mailbox_->post([this, saved = std::move(saved)] { send(saved); });
                 });
  });
}

void Worker::handle(const message::DropAllWork& /*dismiss*/) {
  if (attempts_) attempts_->cancel_all();
  drop_fetches();
  told_moving_ = false;
  if (attempts_ && !attempts_->crashed()) send(message::Rejoin{});
}

void Worker::handle(message::Finish& finish) {
  finish_ = std::move(finish);
  stop_saving_ = true;
  fetches_.clear();
  if (shuffle_) shuffle_->stop();
  if (attempts_) attempts_->cancel_all();
  closing_ = Closing::waiting;
  finished_at_ = clock_.now();
}

// What is left behind, a later job collects.
bool Worker::may_wait_for_scratch(double now) {
  const double waited = now - finished_at_;
  if (scratch_hung_ || waited > busy_disk_timeouts * options_.worker_timeout) return false;
  return waited < 1 || scratch_.silent_seconds(now) < options_.worker_timeout;
}

void Worker::wind_up(double now) {
  if (closing_ == Closing::waiting &&
      (now > finished_at_ + task_grace || !attempts_ || (attempts_->idle() && shuffle_->idle()) ||
       attempts_->crashed())) {
    closing_ = Closing::cleaning;
    if (environment_ && !finish_.keep_scratch) scratch_.remove(environment_->space.scratch);
  }
  if (closing_ == Closing::cleaning) {
    const bool working = scratch_.busy() || (!files_.idle() && !finish_.keep_scratch);
    if (working && may_wait_for_scratch(now)) return;
    const bool hopeful =
        session_.membership().lost().empty() && stop_request() != StopRequest::at_once;
    if (shuffle_ && shuffle_->is_closing() &&
        now < finished_at_ + (hopeful ? closing_seconds : task_grace))
      return;
    send(message::Bye{shuffle_ && shuffle_->is_in_flight()});
    service_.close();
    outcome_ = finish_.outcome;
  }
}

void Worker::remove_scratch() {
  if (environment_ && !finish_.keep_scratch) remove_tree(environment_->space.scratch);
}

bool Worker::idle() {
  return (!attempts_ || (attempts_->idle() && shuffle_->idle())) && files_.idle() &&
         requests_.idle();
}

}  // namespace mr::detail
