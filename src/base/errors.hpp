// Failures that the engine tells apart.
#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <string_view>

#include "mr/error.hpp"

namespace mr::detail {

// A system call on a file failed.
class IoError : public std::runtime_error {
 public:
  IoError(std::string_view action, std::string path, int code);
  const std::string& path() const { return path_; }
  int code() const { return code_; }
  // NFS says ESTALE of a file that another node has removed.
  bool is_gone() const { return code_ == ENOENT || code_ == ESTALE; }

 private:
  std::string path_;
  int code_;
};

// A fault of the input or the job that no retry would mend.
class Fatal : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

[[noreturn]] void refuse(const std::string& message);

// The message of the exception being handled, whatever its type.
std::string current_exception_message();
// The exception being handled, as an Error. Any other kind gets the status `otherwise`.
Error current_error(Status otherwise = Status::failed);

}  // namespace mr::detail
