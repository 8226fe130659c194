#include "stream/error_tail.hpp"

#include <algorithm>

#include "stream/hadoop_lines.hpp"

namespace mrapp {
namespace {

// Hiding every "1" or "no" would garble the message, and protect nothing.
constexpr std::size_t shortest_secret = 4;

}  // namespace

ErrorTail::ErrorTail(const std::vector<Secret>& secrets) {
  for (const Secret& secret : secrets) {
    for_each_line(secret.text, [&](std::string_view line) {
      if (line.size() >= shortest_secret) secrets_.push_back({std::string(line), secret.name});
      kept_size_ = std::max(kept_size_, shown_size + line.size());
    });
  }
}

void ErrorTail::append(std::string_view bytes) {
  bytes_ += bytes;
  if (bytes_.size() > 2 * kept_size_) bytes_.erase(0, bytes_.size() - kept_size_);
}

std::string ErrorTail::text() const {
  std::vector<const Secret*> hidden_by(bytes_.size());
  for (const Secret& secret : secrets_) {
    for (std::size_t at = 0; (at = bytes_.find(secret.text, at)) != std::string::npos; ++at)
      std::fill_n(&hidden_by[at], secret.text.size(), &secret);
  }
  std::size_t first = bytes_.size() - std::min(bytes_.size(), shown_size);
  if (const std::size_t feed = bytes_.find('\n', first); first > 0 && feed < bytes_.size() - 1)
    first = feed + 1;

  std::string shown;
  for (std::size_t at = first; at < bytes_.size(); ++at) {
    if (hidden_by[at] == nullptr) {
      shown += bytes_[at];
    } else if (at == first || hidden_by[at - 1] != hidden_by[at]) {
      shown += '<' + hidden_by[at]->name + '>';
    }
  }
  std::string lines;
  for_each_line(shown, [&](std::string_view line) { lines.append("\n  ").append(line); });
  return lines;
}

}  // namespace mrapp
