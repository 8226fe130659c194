#include "base/errors.hpp"

#include <fmt/format.h>

#include <system_error>

#include "base/host/limits.hpp"
#include "base/text.hpp"

namespace mr::detail {
namespace {

std::string describe_errno(int code) {
  std::string text = std::generic_category().message(code);
  if (code != EMFILE) return text;
  return fmt::format("{} (the open-file limit is {}; raise it with ulimit -n)", text,
                     open_file_limit());
}

}  // namespace

IoError::IoError(std::string_view action, std::string path, int code)
    : std::runtime_error(
          fmt::format("cannot {} {}: {}", action, quote(path), describe_errno(code))),
      path_(std::move(path)),
      code_(code) {}

void refuse(const std::string& message) { throw Error(Status::refused, message); }

Error current_error(Status otherwise) {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (...) {
    return {otherwise, current_exception_message()};
  }
}

std::string current_exception_message() {
  try {
    throw;
  } catch (const std::exception& error) {
    return error.what();
  } catch (const std::string& text) {
    return text;
  } catch (const char* text) {
    return text;
  } catch (...) {
    return "an exception that is not a std::exception";
  }
}

}  // namespace mr::detail
