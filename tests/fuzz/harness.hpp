// A fuzzer is one file that defines seeds() and test(), and one mr_fuzzer() in CMakeLists.txt.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace mr::fuzz {

// The inputs that the search starts from.
std::vector<std::string> seeds();
// Catches the failures that bad input should cause. Any other exception is a finding.
void test(std::string_view input);

// Unless `holds`, reports a finding and ends the run.
void require(bool holds, const char* property);

// These remove what they return from the front of `input`, and give 0 or nothing at its end.
unsigned take_byte(std::string_view& input);
std::string_view take_line(std::string_view& input);

}  // namespace mr::fuzz
