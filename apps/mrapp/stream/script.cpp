#include "stream/script.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <re2/re2.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "stream/hadoop_lines.hpp"

namespace mrapp {
namespace {

constexpr std::size_t read_size = 256 << 10;
constexpr std::chrono::seconds background_grace(10);

}  // namespace

Script::Script(const char* role, const Command& command, const StreamConfig& config,
               const TaskRoom& room, mr::Task& task, Output output)
    : name_(fmt::format("the {} `{}`", role, config.outline(command))),
      command_(command),
      config_(config),
      room_(room),
      task_(task),
      output_(std::move(output)),
      error_tail_(config.secrets) {
  try {
    process_ = room.start(command);
  } catch (const std::runtime_error& error) {
    throw mr::Error(mr::Status::failed, fmt::format("cannot start {}: {}", name_, error.what()));
  }
  progress();
}

void Script::progress() {
  moved_at_ = std::chrono::steady_clock::now();
  task_.keep_alive();
}

void Script::feed(std::string_view bytes) {
  progress();
  for (std::string_view input : {{waiting_.data(), std::exchange(waiting_size_, 0)}, bytes}) {
    while (!input.empty() && *process_->input >= 0) serve(input, 50);
  }
}

void Script::serve(std::string_view& input, int milliseconds) {
  std::array<pollfd, 3> pipes{{{input.empty() ? -1 : *process_->input, POLLOUT, 0},
                               {*process_->output, POLLIN, 0},
                               {*process_->errors, POLLIN, 0}}};
  poll(pipes.data(), pipes.size(), milliseconds);
  task_.check_cancelled();
  if (pipes[0].revents != 0) {
    const ssize_t written = write(*process_->input, input.data(), input.size());
    // A script may stop reading early.
    if (written < 0 && errno != EAGAIN && errno != EINTR) process_->input.close();
    input.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(written, 0)));
    progress();
  }
  if (pipes[1].revents != 0) read_output();
  if (pipes[2].revents != 0) read_errors();
  const std::chrono::duration<double> still = std::chrono::steady_clock::now() - moved_at_;
  if (config_.timeout > 0 && still.count() > config_.timeout) {
    fail(fmt::format("made no progress for {} s (mapreduce.task.timeout)", config_.timeout));
  }
}

void Script::read_output() {
  if (printed_size_ > std::min<std::uint64_t>(task_.memory() / 8, 512 << 20)) {
    fail("printed a line longer than an eighth of --memory");
  }
  printed_.resize(std::max(printed_.size(), printed_size_ + read_size));
  const ssize_t got = read(*process_->output, &printed_[printed_size_], read_size);
  if (got < 0) return;
  const std::size_t searched = printed_size_ - std::min<std::size_t>(printed_size_, 1);
  const std::string_view bytes(printed_.data(), printed_size_ + static_cast<std::size_t>(got));
  const std::size_t found = whole_lines(bytes.substr(searched));
  const std::size_t size = got == 0 ? bytes.size() : found == 0 ? 0 : searched + found;
  if (got == 0) process_->output.close();
  printed_size_ = bytes.size() - size;
  if (size > 0) {
    output_(bytes.substr(0, size));
    std::memmove(printed_.data(), &printed_[size], printed_size_);
  }
  progress();
}

// False if there was nothing.
bool Script::read_errors() {
  std::array<char, 16384> bytes{};
  const ssize_t got = read(*process_->errors, bytes.data(), bytes.size());
  if (got == 0) process_->errors.close();
  for (const char byte :
       std::string_view(bytes.data(), static_cast<std::size_t>(std::max<ssize_t>(got, 0)))) {
    if (byte != '\n' && byte != '\r') error_line_ += byte;
    if (byte == '\n' || byte == '\r') {
      take_error_line(std::exchange(error_line_, {}));
      // As in Hadoop. What a finished script left running is not to keep its task waiting.
      if (!exited_) progress();
    } else if (error_line_.size() > ErrorTail::shown_size) {
      error_tail_.append(std::exchange(error_line_, {}));
    }
  }
  return got > 0;
}

void Script::take_error_line(std::string_view line) {
  static const re2::RE2 counter(R"(reporter:counter:([^,]+),([^,]+),([-+]?\d+)\s*)");
  std::string group;
  std::string name;
  std::int64_t amount = 0;
  if (re2::RE2::FullMatch(line, counter, &group, &name, &amount)) {
    return task_.count(group + '.' + name, amount);
  }
  if (line.empty() || line.starts_with("reporter:status:")) return;
  error_tail_.append(line);
  error_tail_.append("\n");
}

void Script::finish() {
  feed({});
  process_->input.close();
  std::string_view nothing;
  while (*process_->output >= 0) {
    serve(nothing, 50);
    // Something that it left in the background holds the pipe open, and has nothing to say.
    exited_ = process_->status().has_value();
    if (exited_ && std::chrono::steady_clock::now() - moved_at_ > background_grace) {
      fail(
          "has exited, but what it left running still holds its standard output; redirect that, or "
          "wait for it,");
    }
  }
  for (int pause = 0; !process_->status(); pause = std::min(pause + 1, 50)) serve(nothing, pause);
  // Bounded, since something that it left running may print for ever.
  for (int reads = 0; reads < 16 && read_errors(); ++reads) {
  }
  take_error_line(std::exchange(error_line_, {}));
  const int status = process_->status().value_or(0);
  if (WIFSIGNALED(status)) {
    fail(
        fmt::format("was killed by signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status))));
  }
  if (WEXITSTATUS(status) != 0 && config_.exit_status_counts) {
    fail(fmt::format("exited with status {}", WEXITSTATUS(status)), hint_for(WEXITSTATUS(status)));
  }
  process_.reset();
}

std::string Script::hint_for(int exit_status) const {
  // Also as the last command of `sh -c`. A grep that has found nothing prints no error.
  static const re2::RE2 grep(R"((^|[\s|;&/])((bz|xz|z|zstd)?[efp]?grep|rg)(\s|$))");
  const bool greps = std::ranges::any_of(
      command_, [](const std::string& word) { return re2::RE2::PartialMatch(word, grep); });
  if (exit_status == 1 && greps && error_tail_.text().empty()) {
    return "grep exits with 1 when no line matches, so give -D "
           "stream.non.zero.exit.is.failure=false";
  }
  return room_.shipping_hint({command_.begin() + 1, command_.end()});
}

void Script::fail(const std::string& what, const std::string& hint) {
  const std::string errors = error_tail_.text();
  throw mr::Error(
      mr::Status::failed,
      fmt::format("{} {} on {}{}{}{}{}", name_, what, room_.input(), hint.empty() ? "" : "; ", hint,
                  errors.empty() ? "" : "; its standard error ends:", errors));
}

}  // namespace mrapp
