#include "worker/worker.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/host/limits.hpp"
#include "base/text.hpp"
#include "format/output_names.hpp"
#include "worker/output_saver.hpp"

namespace mr::detail {
namespace {

// How long the end of a job waits for a cancelled task before it cleans up around it.
constexpr double task_grace = 0.3;
// A disk under load may be silent for long. This is in units of --worker-timeout.
constexpr double busy_disk_timeouts = 10;

}  // namespace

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
      exchange_(session.world().workers(), *mailbox_, options_.local,
                [this](message::WaveDone done) { on_wave_done(std::move(done)); }),
      files_(options_.local) {
  service_.on<ToWorker>(
      [this](ToWorker received, const Call&) { received_.push_back(std::move(received)); },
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
  const double now = clock_.now();
  if (hello_) {
    if (!scratch_.root()) return false;
    greet(*scratch_.root());
  }
  const bool news = !received_.empty();
  for (ToWorker& received : std::exchange(received_, {})) {
    if (closing_ == Closing::no) std::visit([this](auto& each) { handle(each); }, received);
  }
  if (closing_ == Closing::no && session_.membership().lost().contains(0)) {
    // Scratch stays, so that the next launch can use the finished maps.
    message::Finish finish{{Status::failed, lost_master_message}, true};
    handle(finish);
  }
  exchange_.poll();
  if (attempts_) attempts_->poll();
  report_progress(now);
  closing_ == Closing::no ? watch_scratch(now) : wind_up(now);
  return news;
}

void Worker::report_progress(double now) {
  const bool stop_is_new = std::exchange(stop_told_, stop_request()) != stop_request();
  if (now - last_report_ < session_.membership().heartbeat_interval() && !stop_is_new) return;
  last_report_ = now;
  const message::Progress progress{attempts_ && attempts_->take_moved(), exchange_.take_moved(),
                                   stop_told_};
  if (progress.task_moved || !attempts_ || (attempts_->idle() && files_.idle()))
    task_moved_at_ = now;
  if (progress.task_moved || progress.wave_moved || progress.stop != StopRequest::no)
    send(progress);
}

// Only while work stands still, so that a healthy job costs the disk nothing.
void Worker::watch_scratch(double now) {
  const bool stands_still = now - task_moved_at_ >= options_.worker_timeout;
  if (attempts_ && !work_directory_hung_) {
    const auto problem = committer_->work_directory_problem(now, stands_still);
    work_directory_hung_ = problem.has_value();
    if (problem) send(message::ScratchHung{*problem, true});
  }
  if (scratch_hung_ || !stands_still) return;
  scratch_hung_ = scratch_.silent_seconds(now) > busy_disk_timeouts * options_.worker_timeout;
  if (scratch_hung_) send(message::ScratchHung{scratch_.silence_message()});
}

void Worker::handle(LaunchPlan& plan) {
  environment_ = std::make_unique<TaskEnvironment>();
  environment_->job = std::move(job_);
  environment_->budget = {plan.memory, scratch_.root()->in_memory};
  environment_->space.scratch = scratch_.directory(plan, id_);
  environment_->space.label = scratch_label(plan.family);
  environment_->space.overflow =
      join(join(plan.metadata, checkpoint_name), fmt::format("spill-{}-{}", plan.token, id_));
  environment_->space.scratch_quota = environment_->budget.scratch();
  plan.work_directory = committer_->work_directory(plan.work_directory);
  environment_->plan = std::move(plan);
  attempts_ = std::make_unique<AttemptQueue>(*environment_, options_, *committer_, *mailbox_,
                                             [this](const ToMaster& message) { send(message); });
}

void Worker::handle(const message::CleanScratch& sweep) {
  if (!scratch_hung_) scratch_.sweep(environment_->plan, sweep.roots, sweep.this_launch_too);
}

void Worker::handle(const command::HoldOutput& hold) {
  if (auto output = attempts_->take_output(hold.attempt)) held_[hold.task] = std::move(output);
  held_list_.reset();
}

// The file stays, since another worker may adopt it.
void Worker::handle(const command::DropOutput& drop) {
  held_.erase(drop.task);
  held_list_.reset();
}

void Worker::handle(message::Wave& wave) {
  const auto& members = wave.plan.members;
  const auto place_of = [&](WorkerId worker) {
    return static_cast<std::size_t>(std::lower_bound(members.begin(), members.end(), worker) -
                                    members.begin());
  };
  if (!pages_) pages_ = std::make_shared<PagePool>(environment_->budget);
  if (!held_list_) {
    auto list = std::make_shared<HeldOutputs>();
    for (const auto& [task, output] : held_) list->push_back(output);
    held_list_ = std::move(list);
  }
  ShuffleStreams::Plan plan{
      .self = place_of(id_), .maps = environment_->plan.maps, .held = held_list_};
  plan.partitions.resize(members.size());
  for (const Assignment& reduce : wave.plan.reduces) {
    const std::uint32_t partition = reduce.task - plan.maps;
    plan.partitions[place_of(reduce.worker)].push_back(partition);
    if (reduce.worker != id_) continue;
    const auto input = std::make_shared<PartitionBuffer>(
        pages_, environment_->space, fmt::format("partition-{}", reduce.attempt));
    plan.inputs[partition] = input;
    awaited_.emplace_back(reduce.attempt, input);
    const auto given = std::find_if(wave.orders.begin(), wave.orders.end(), [&](const auto& each) {
      return each.attempt == reduce.attempt;
    });
    attempts_->add(given != wave.orders.end() ? *given : TaskOrder{reduce.attempt, reduce.task},
                   input);
  }
  exchange_.start(wave.plan, std::move(plan), environment_->budget.round());
}

void Worker::on_wave_done(message::WaveDone done) {
  for (const auto& [attempt, input] : std::exchange(awaited_, {})) {
    if (done.broken) break;
    done.bytes.push_back(input->bytes());
    attempts_->release(attempt);
  }
  send(done);
}

void Worker::handle(const message::AbandonWave& /*abandon*/) {
  exchange_.abandon();
  awaited_.clear();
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
  handle(message::AbandonWave{});
  if (attempts_) attempts_->cancel_all();
  held_.clear();
  held_list_.reset();
  if (attempts_ && !attempts_->crashed()) send(message::Rejoin{});
}

void Worker::handle(message::Finish& finish) {
  finish_ = std::move(finish);
  stop_saving_ = true;
  handle(message::AbandonWave{});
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
  if (closing_ == Closing::waiting && (now > finished_at_ + task_grace || !attempts_ ||
                                       attempts_->idle() || attempts_->crashed())) {
    closing_ = Closing::cleaning;
    if (environment_ && !finish_.keep_scratch) scratch_.remove(environment_->space.scratch);
  }
  if (closing_ == Closing::cleaning) {
    const bool working = scratch_.busy() || (!files_.idle() && !finish_.keep_scratch);
    if (working && may_wait_for_scratch(now)) return;
    send(message::Bye{exchange_.left_in_flight()});
    service_.close();
    outcome_ = finish_.outcome;
  }
}

void Worker::remove_scratch() {
  if (environment_ && !finish_.keep_scratch) remove_tree(environment_->space.scratch);
}

bool Worker::idle() {
  return (!attempts_ || attempts_->idle()) && exchange_.idle() && files_.idle();
}

}  // namespace mr::detail
