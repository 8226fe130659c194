#include "decimal.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <boost/multiprecision/cpp_int.hpp>
#include <charconv>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "key_bytes.hpp"

namespace mrapp {
namespace {

constexpr int largest_exponent = 1000;
constexpr std::size_t most_digits = 1000;

[[noreturn]] void refuse_number(std::string_view cell, char mark, const std::string& column) {
  const bool has_digit = std::ranges::any_of(cell, is_digit);
  const char* const advice =
      cell.size() > most_digits ? "; it is too long"
      : has_digit && mark == '.' && cell.find(',') != cell.npos
          ? "; give --decimal-comma if 1,5 means 1.5, and remove any separator of thousands"
      : has_digit && mark == ',' && cell.find('.') != cell.npos
          ? "; under --decimal-comma, remove any separator of thousands"
          : "";
  throw std::invalid_argument(
      fmt::format("'{}' in the column '{}' is no number{}", cell.substr(0, 80), column, advice));
}

}  // namespace

NumberText::NumberText(std::string_view cell, char mark, const std::string& column) {
  if (!take_short(cell, mark)) take_any(cell, mark, column);
}

// Up to eight digits and marks, as the bytes of one word: no branch then depends on how many.
inline bool NumberText::take_short(std::string_view cell, char mark) {
  constexpr std::uint64_t ones = 0x0101010101010101;
  if (cell.size() - 4 > 4) return false;
  std::array<std::uint32_t, 2> ends{};
  std::memcpy(ends.data(), cell.data(), 4);
  std::memcpy(&ends[1], cell.data() + cell.size() - 4, 4);
  std::uint64_t word = std::uint64_t{ends[0] ^ 0x30303030U} << 8 * (8 - cell.size()) |
                       std::uint64_t{ends[1] ^ 0x30303030U} << 32U;
  const std::uint64_t others = ((word + ones * (0x80 - 10)) | word) & ones * 0x80;
  whole = cell;
  if (others != 0) {
    const std::size_t decimals = static_cast<std::size_t>(std::countl_zero(others)) / 8;
    whole.remove_suffix(decimals + 1);
    if ((others & (others - 1)) != 0 || cell[whole.size()] != mark) return false;
    fraction = {whole.data() + whole.size() + 1, decimals};
    word = (word & ~(2 * others - 1)) | (word & ((others >> 7U) - 1)) << 8U;
  }
  word = (word * 10 + (word >> 8U)) & 0x00ff00ff00ff00ff;
  word = (word * 100 + (word >> 16U)) & 0x0000ffff0000ffff;
  digits = (word * 10000 + (word >> 32U)) & 0xffffffff;
  return true;
}

[[gnu::noinline]] void NumberText::take_any(std::string_view cell, char mark,
                                            const std::string& column) {
  const char* at = cell.data();
  const char* const end = at + cell.size();
  const auto take = [&](char letter) { return at < end && *at == letter && (++at, true); };
  const auto take_digits = [&] {
    const char* const first = at;
    std::uint64_t number = digits;  // a member would be stored at each step
    for (; at < end && is_digit(*at); ++at) number = number * 10 + static_cast<unsigned>(*at - '0');
    digits = number;
    return std::string_view(first, at);
  };
  while (take(' ')) {
  }
  negative = take('-');
  if (!negative) take('+');
  whole = take_digits();
  if (take(mark)) fraction = take_digits();
  bool is_valid = whole.size() + fraction.size() - 1 < most_digits;
  if (at < end) {
    if (take('e') || take('E')) {
      if (take('+')) is_valid &= at < end && is_digit(*at);
      const auto [rest, error] = std::from_chars(at, end, exponent);
      is_valid &=
          error == std::errc{} && exponent >= -largest_exponent && exponent <= largest_exponent;
      at = rest;
    }
    while (take(' ')) {
    }
  }
  if (!is_valid || at != end) refuse_number(cell, mark, column);
}

// The sign and the power of ten, and then two digits in each byte. The last byte is even.
void NumberText::append_order(std::string& key) const {
  const auto digit = [&](std::size_t index) {
    const std::size_t in_fraction = index - whole.size();
    return (index < whole.size()            ? whole[index]
            : in_fraction < fraction.size() ? fraction[in_fraction]
                                            : '0') -
           '0';
  };
  std::size_t first = 0;
  std::size_t last = whole.size() + fraction.size();
  while (first < last && digit(first) == 0) ++first;
  while (first < last && digit(last - 1) == 0) --last;
  if (first == last) return key.push_back('\x80');
  const std::size_t start = key.size();
  const int power = 0xa000 + exponent + static_cast<int>(whole.size()) - static_cast<int>(first);
  key.append({static_cast<char>(power >> 8), static_cast<char>(power)});
  for (; first < last; first += 2)
    key +=
        static_cast<char>(2 * (10 * digit(first) + digit(first + 1)) + (first + 2 < last ? 1 : 0));
  if (negative) invert_from(key, start);
}

namespace decimal {
namespace {

using boost::multiprecision::cpp_int;

constexpr int most_decimals = 38;
constexpr char none = -1;
constexpr char as_text = -2;  // in place of the digits are the decimals and the size of a text

struct Short {
  signed char decimals = 0;
  __int128_t digits = 0;
};

constexpr auto powers_of_ten = [] {
  std::array<__int128_t, most_decimals + 1> powers{1};
  for (std::size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
  return powers;
}();

Short short_at(const char* bytes) {
  Short number{static_cast<signed char>(*bytes)};
  std::memcpy(&number.digits, bytes + 1, sizeof number.digits);
  return number;
}

std::size_t put_short(char* bytes, Short number) {
  *bytes = static_cast<char>(number.decimals);
  std::memcpy(bytes + 1, &number.digits, sizeof number.digits);
  return usual_size;
}

bool is_long(const Short& number) { return number.decimals == static_cast<signed char>(as_text); }

struct Long {
  int decimals = 0;
  cpp_int digits;

  cpp_int scaled_to(int more) const {
    return digits * pow(cpp_int(10), static_cast<unsigned>(more - decimals));
  }
};

Long long_at(const char* bytes) {
  const Short number = short_at(bytes);
  if (!is_long(number))
    return {static_cast<unsigned char>(number.decimals), cpp_int(number.digits)};
  return {static_cast<int>(number.digits >> 32U),
          cpp_int(std::string(bytes + usual_size, static_cast<std::uint32_t>(number.digits)))};
}

// It replaces `size` bytes.
std::size_t put_long(std::string& bytes, std::size_t at, std::size_t size, const Long& number) {
  std::string put(usual_size, '\0');
  if (number.decimals <= most_decimals && abs(number.digits) < powers_of_ten.back()) {
    put_short(put.data(),
              {static_cast<signed char>(number.decimals), number.digits.convert_to<__int128_t>()});
  } else {
    put += number.digits.str();
    put_short(put.data(), {static_cast<signed char>(as_text),
                           __int128_t{number.decimals} << 32U | (put.size() - usual_size)});
  }
  bytes.replace(at, size, put);
  return put.size();
}

// False if it would overflow.
bool scale_to(Short& number, signed char decimals) {
  if (number.decimals >= decimals) return true;
  __int128_t scaled = 0;
  if (__builtin_mul_overflow(number.digits,
                             powers_of_ten[static_cast<std::size_t>(decimals - number.decimals)],
                             &scaled))
    return false;
  number = {decimals, scaled};
  return true;
}

[[gnu::noinline]] std::size_t join_long(Join how, std::string& bytes, std::size_t at,
                                        const char* later) {
  const Long first = long_at(&bytes[at]);
  const Long second = long_at(later);
  const int decimals = std::max(first.decimals, second.decimals);
  const cpp_int left = first.scaled_to(decimals);
  const cpp_int right = second.scaled_to(decimals);
  const bool later_wins = how == Join::least ? right < left : right > left;
  return put_long(bytes, at, size_of(&bytes[at]),
                  how == Join::sum ? Long{decimals, left + right}
                  : later_wins     ? second
                                   : first);
}

[[gnu::noinline]] std::size_t put_many_digits(std::string& bytes, std::size_t at,
                                              const NumberText& number, int decimals) {
  std::string text = std::string(number.whole)
                         .append(number.fraction)
                         .append(static_cast<std::size_t>(std::max(-decimals, 0)), '0');
  text.erase(0, std::min(text.find_first_not_of('0'), text.size() - 1));  // or it would be octal
  return put_long(bytes, at, usual_size,
                  {std::max(decimals, 0), cpp_int(text) * (number.negative ? -1 : 1)});
}

}  // namespace

std::size_t put_none(std::string& bytes, std::size_t at) {
  return put_short(&bytes[at], {static_cast<signed char>(none)});
}

std::size_t put(std::string& bytes, std::size_t at, const NumberText& number) {
  const int decimals = static_cast<int>(number.fraction.size()) - number.exponent;
  const std::size_t count = number.whole.size() + number.fraction.size();
  if (count > most_decimals || decimals < 0 || decimals > most_decimals) [[unlikely]] {
    return put_many_digits(bytes, at, number, decimals);
  }
  __int128_t digits = number.digits;
  if (count > 19) {
    digits = 0;
    for (const std::string_view part : {number.whole, number.fraction}) {
      for (const char digit : part) digits = digits * 10 + (digit - '0');
    }
  }
  return put_short(&bytes[at],
                   {static_cast<signed char>(decimals), number.negative ? -digits : digits});
}

std::size_t size_of(const char* number) {
  return usual_size +
         (*number == as_text ? static_cast<std::uint32_t>(short_at(number).digits) : 0);
}

bool is_none(const char* number) { return *number == none; }

std::size_t join(Join how, std::string& bytes, std::size_t at, const char*& later) {
  const char* const number = std::exchange(later, later + size_of(later));
  if (is_none(number)) return size_of(&bytes[at]);
  if (is_none(&bytes[at]))
    return bytes.replace(at, usual_size, number, size_of(number)), size_of(number);
  Short first = short_at(&bytes[at]);
  Short second = short_at(number);
  __int128_t sum = 0;
  if (is_long(first) || is_long(second) || !scale_to(first, second.decimals) ||
      !scale_to(second, first.decimals) ||
      (how == Join::sum && __builtin_add_overflow(first.digits, second.digits, &sum)))
      [[unlikely]] {
    return join_long(how, bytes, at, number);
  }
  if (how == Join::sum) return put_short(&bytes[at], {first.decimals, sum});
  if (how == Join::least ? second.digits < first.digits : second.digits > first.digits)
    std::memcpy(&bytes[at], number, usual_size);
  return usual_size;
}

bool are_alike(const char* number, const char* later) {
  const auto is_small = [](const char* bytes) {
    const auto top = static_cast<signed char>(bytes[usual_size - 1]);
    return top >= -64 && top < 64;
  };
  return *number == *later && *number != as_text && is_small(number) && is_small(later);
}

void join_alike(Join how, char* number, const char* later) {
  const __int128_t first = short_at(number).digits;
  const __int128_t second = short_at(later).digits;
  const __int128_t joined = how == Join::sum     ? first + second
                            : how == Join::least ? std::min(first, second)
                                                 : std::max(first, second);
  std::memcpy(number + 1, &joined, sizeof joined);
}

void append_text(std::string& text, const char* number, char mark) {
  const Short given = short_at(number);
  const std::size_t start = text.size();
  auto decimals = std::size_t{static_cast<unsigned char>(given.decimals)};
  if (is_long(given)) {
    text.append(number + usual_size, size_of(number) - usual_size);
    decimals = static_cast<std::size_t>(given.digits >> 32U);
  } else if (given.digits == static_cast<std::int64_t>(given.digits)) {
    const fmt::format_int digits(static_cast<std::int64_t>(given.digits));
    text.append(digits.data(), digits.size());
  } else {
    text += fmt::format("{}", given.digits);
  }
  if (decimals == 0) return;
  const std::size_t first = start + (text[start] == '-' ? 1 : 0);
  text.insert(first, std::max(decimals + 1, text.size() - first) - (text.size() - first), '0');
  text.insert(text.size() - decimals, 1, mark);
}

void append_mean(std::string& text, const char* sum, std::uint64_t count, char mark) {
  constexpr __int128_t exact_in_double = __int128_t{1} << 53U;
  constexpr int guard_digits = 60;
  const Short given = short_at(sum);
  const __int128_t divisor =
      is_long(given) || given.decimals > 15
          ? exact_in_double
          : count * powers_of_ten[static_cast<unsigned char>(given.decimals)];
  double mean = 0;
  if (divisor < exact_in_double && given.digits < exact_in_double &&
      given.digits > -exact_in_double) {
    mean = static_cast<double>(static_cast<std::int64_t>(given.digits)) /
           static_cast<double>(static_cast<std::int64_t>(divisor));
  } else {
    const Long total = long_at(sum);
    const int decimals = total.decimals + guard_digits;
    mean = std::strtod(
        fmt::format("{}e-{}", cpp_int(total.scaled_to(decimals) / count).str(), decimals).c_str(),
        nullptr);
    if (std::isinf(mean)) throw std::overflow_error("the mean is too large for a double");
  }
  const std::size_t start = text.size();
  fmt::format_to(std::back_inserter(text), "{}", mean);
  std::replace(text.begin() + static_cast<std::ptrdiff_t>(start), text.end(), '.', mark);
}

}  // namespace decimal
}  // namespace mrapp
