#pragma once

#include <optional>

#include "launcher/policy.hpp"
#include "launcher/shell.hpp"

namespace mrapp {

struct LaunchOptions {
  std::string with;
  int ranks = 0;
  Words flags;
  std::string out;
  LaunchRules rules;
  Words job;
};

// Takes MRAPP_LAUNCH_OPTIONS first. Empty once it has printed the help. Throws
// std::invalid_argument.
std::optional<LaunchOptions> parse_launch_options(const Words& arguments);

}  // namespace mrapp
