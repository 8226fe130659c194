#include "cli/standard_streams.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "base/buffer.hpp"
#include "base/errors.hpp"
#include "base/stop.hpp"
#include "format/input/input.hpp"
#include "mr/files.hpp"
#include "worker/scratch.hpp"

namespace mr::detail {
namespace {

void save_standard_input(const std::string& path) {
  File file = File::create(path, 0600);
  const Buffer buffer(MiB);
  for (ssize_t size = 1; size != 0;) {
    if (stop_request() != StopRequest::no) throw Error(Status::stopped, "stopped on request");
    if (pollfd input{STDIN_FILENO, POLLIN, 0}; poll(&input, 1, 100) <= 0) continue;
    size = read(STDIN_FILENO, buffer.data(), buffer.size());
    if (size < 0 && errno != EINTR && errno != EAGAIN)
      throw IoError("read", "standard input", errno);
    if (size > 0) file.write({buffer.data(), static_cast<std::size_t>(size)});
  }
  file.close();
}

}  // namespace

bool StandardStreams::are_used(const Options& options) {
  return options.output == "-" || std::ranges::count(options.inputs, "-") > 0;
}

StandardStreams::StandardStreams(Options& options, bool is_one_node) {
  if (!are_used(options)) return;
  if (std::ranges::count(options.inputs, "-") > 1) refuse("standard input can be read only once");
  directory_.emplace(is_one_node ? choose_scratch(options.scratch, options.worker_timeout).path
                                 : std::filesystem::current_path().string(),
                     ".mrapp-streams-");
  if (const auto input = std::ranges::find(options.inputs, "-"); input != options.inputs.end())
    save_standard_input(*input = join(directory_->path(), std::string(standard_input_name)));
  if (options.output != "-") return;
  if (!options.compress.empty() || !options.suffix.empty())
    refuse("-o - prints plain text; leave out --compress and --suffix, and use a pipe");
  output_ = options.output = join(directory_->path(), "standard-output");
  options.quiet = true;
}

void StandardStreams::finish(Status status) const {
  if (output_.empty() || status != Status::done) return;
  // So that the directory is removed, also when `head` has had enough.
  const auto earlier = std::signal(SIGPIPE, SIG_IGN);
  try {
    print_files({output_});
  } catch (const IoError& error) {
    if (error.code() != EPIPE) throw;
  }
  std::signal(SIGPIPE, earlier);
}

}  // namespace mr::detail
