#pragma once

#include <string>
#include <string_view>

#include "status/report.hpp"

namespace mr::detail {

// What rank 0 tells the user while a job runs. For one thread at a time.
class Console {
 public:
  Console(std::string job, bool quiet);
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console() { erase_live_line(); }

  // A live line on a terminal; in a log, a line now and then.
  void progress(double seconds, const TaskTally& maps, const TaskTally& reduces);
  void progress(double seconds, const std::string& text);
  void inform(std::string_view text);
  // Printed even when quiet.
  void warn(std::string_view text);
  void erase_live_line();

 private:
  std::string job_;
  bool quiet_;
  bool terminal_;
  bool line_is_live_ = false;
  double next_progress_;
};

}  // namespace mr::detail
