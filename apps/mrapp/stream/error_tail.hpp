#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace mrapp {

// Text from the command line that may be a password, and what a message shows in its place.
struct Secret {
  std::string text;
  std::string name;
};

// The end of a script's standard error, for a message that other users may read.
class ErrorTail {
 public:
  static constexpr std::size_t shown_size = 2000;

  explicit ErrorTail(const std::vector<Secret>& secrets);

  void append(std::string_view bytes);
  // Each line follows a line break and an indent. A secret is replaced by its name.
  std::string text() const;

 private:
  std::vector<Secret> secrets_;
  std::size_t kept_size_ = shown_size;  // enough to know a secret of which only the end is shown
  std::string bytes_;
};

}  // namespace mrapp
