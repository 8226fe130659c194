#pragma once

#include "job/messages.hpp"
#include "job/stage_context.hpp"
#include "table/mount.hpp"

namespace mr::detail {

// A job's use of a database, around its run: the snapshots of its inputs, and the record by which
// its output is loaded once. All ranks make it.
class TableLaunch {
 public:
  // Brings the database up.
  TableLaunch(Session& session, const Options& options)
      : session_(session), mount_(session, options, tables::Mount::Use::beside_job) {}

  // Changes the job's options to suit. False if an earlier launch was killed in its last moment,
  // and nothing is left to run.
  bool begin(StageContext& stage);
  void end(const JobOutcome& outcome);

 private:
  Session& session_;
  tables::Mount mount_;
  bool has_checkpoint_ = true;  // from before this launch
};

}  // namespace mr::detail
