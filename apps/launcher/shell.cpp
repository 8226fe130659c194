#include "launcher/shell.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <stdexcept>

namespace mrapp {

bool is_plain(const std::string& word) {
  return !word.empty() && std::ranges::all_of(word, [](unsigned char letter) {
    return (letter < 0x80 && std::isalnum(letter) != 0) ||
           std::strchr("-_./:=,+@%", letter) != nullptr;
  });
}

// sbatch refuses a script that holds CRLF, so control characters are spelt out.
std::string in_quotes(const std::string& word) {
  std::string quoted = "'";
  for (const char letter : word) {
    const auto byte = static_cast<unsigned char>(letter);
    quoted += letter == '\'' ? "'\\''"
              : byte < 0x20  ? fmt::format("'$'\\x{:02x}''", byte)
                             : std::string(1, letter);
  }
  return quoted + '\'';
}

std::string for_shell(const std::string& word) { return is_plain(word) ? word : in_quotes(word); }

std::string for_shell(const Words& words) {
  std::string line;
  for (const std::string& word : words) line += (line.empty() ? "" : " ") + for_shell(word);
  return line;
}

void write_private(const std::string& path, const std::string& text) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  const bool written = file >= 0 && dprintf(file, "%s", text.c_str()) == std::ssize(text);
  if (file < 0 || close(file) != 0 || !written)
    throw std::runtime_error(fmt::format("cannot write {}: {}", path, std::strerror(errno)));
}

}  // namespace mrapp
