// Numbers as they are written, so that 0.1 + 0.2 is 0.3.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace mrapp {

// The parts of a number such as -12.50e3.
struct NumberText {
  // Throws std::invalid_argument, naming the column. `mark` is the decimal point or comma.
  NumberText(std::string_view cell, char mark, const std::string& column);

  // Appends bytes whose order is that of the numbers. No result is the start of another.
  void append_order(std::string& key) const;

  bool negative = false;
  std::string_view whole;
  std::string_view fraction;
  int exponent = 0;
  std::uint64_t digits = 0;  // as one number, if there are at most 19

 private:
  bool take_short(std::string_view cell, char mark);
  void take_any(std::string_view cell, char mark, const std::string& column);
};

// An exact number, or none, at some place in a string of bytes. Nearly always it has 17: the count
// of its decimals, and all its digits as an integer. So two can be joined in place. One with more
// than 38 digits is longer.
namespace decimal {

inline constexpr std::size_t usual_size = 17;

// Each replaces the `usual_size` bytes at `at`, and returns the size of what it put there.
std::size_t put_none(std::string& bytes, std::size_t at);
std::size_t put(std::string& bytes, std::size_t at, const NumberText& number);

std::size_t size_of(const char* number);
bool is_none(const char* number);

enum class Join : std::uint8_t { sum, least, greatest };
// Joins `later` to the number at `at`, and moves `later` past itself. Returns the new size.
std::size_t join(Join how, std::string& bytes, std::size_t at, const char*& later);

// The same for two of the usual size that have as many decimals, and are too small to overflow.
bool are_alike(const char* number, const char* later);
void join_alike(Join how, char* number, const char* later);

// With no exponent, and with as many decimals as its terms had.
void append_text(std::string& text, const char* number, char mark);
// The shortest text of the double nearest to the quotient.
void append_mean(std::string& text, const char* sum, std::uint64_t count, char mark);

}  // namespace decimal
}  // namespace mrapp
