// Words for a shell, and scripts that hold them.
#pragma once

#include <string>
#include <vector>

namespace mrapp {

using Words = std::vector<std::string>;

// Whether no shell gives any of its characters a meaning.
bool is_plain(const std::string& word);
std::string in_quotes(const std::string& word);
// In quotes only where they are needed.
std::string for_shell(const std::string& word);
std::string for_shell(const Words& words);

// A new file that only its owner can read, since a job's options may hold passwords.
void write_private(const std::string& path, const std::string& text);

}  // namespace mrapp
