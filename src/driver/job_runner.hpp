#pragma once

#include <list>

#include "job/messages.hpp"
#include "job/stage_context.hpp"
#include "output/status_writer.hpp"
#include "rpc/session.hpp"

namespace mr::detail {

class Worker;

enum class Form { current, earlier };

// Lets the job choose its final form, and checks its options. A refusal goes into `problem`.
// `stage` is its number in a pipeline, or else 0.
StageContext resolve_job(JobSpec job, Options options, std::size_t stage,
                         bool ends_in_table = false, Form form = Form::current);

// Runs this rank's part of one job after another: the master, a worker, or with one process both.
class JobRunner {
 public:
  explicit JobRunner(Session& session) : session_(session), status_(session.started()) {}
  JobRunner(const JobRunner&) = delete;
  JobRunner& operator=(const JobRunner&) = delete;
  // Waits for cancelled tasks that are still running, unless the process is ours and about to end.
  ~JobRunner();

  // See Job::resumes_as. Rank 0 calls `load` for the record of the unfinished job.
  bool began_in_earlier_form(const StageContext& stage,
                             const std::function<std::optional<JobRecord>()>& load);
  JobOutcome run(const StageContext& stage);
  Session& session() { return session_; }
  StatusWriter& status() { return status_; }

 private:
  struct Finished {
    std::string job;
    std::shared_ptr<Worker> worker;
    std::shared_ptr<Mailbox> mailbox;
    bool was_busy = false;
  };

  bool dismantle_idle_workers();
  void wait_for_workers(double seconds);

  Session& session_;
  StatusWriter status_;
  std::list<Finished> finished_;  // workers with a thread that cannot be joined yet
};

}  // namespace mr::detail
