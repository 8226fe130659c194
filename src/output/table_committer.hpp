#pragma once

#include "output/output_committer.hpp"
#include "table/job/active_job.hpp"

namespace mr::detail {

// OUT is a table. The job writes its parts as any other does, to a directory in the database, and
// its commit adds them to the table. `Place` is the committer for that directory.
template <class Place>
class TableCommitter final : public Place {
 public:
  using Place::Place;

  // Its parts are the table's by then.
  bool can_lose_parts() const override { return false; }
  std::string loss_of_finished() const override { return {}; }

 private:
  void commit_parts(const std::string& report) override {
    tables::ActiveJob::get()->load(this->parts_path());
    Place::commit_parts(report);
  }
};

}  // namespace mr::detail
