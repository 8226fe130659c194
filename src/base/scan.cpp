#include "base/scan.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "mr/detail/numbers.hpp"
#include "mr/lines.hpp"
#include "mr/words.hpp"

namespace mr::detail {
namespace {

constexpr std::uint64_t first_bits(std::size_t count) {
  return count >= 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << count) - 1;
}

// Each Window gives a bit for each of 64 bytes. This one leaves the vectors to the compiler.
struct PortableWindow {
  template <class Test>
  static std::uint64_t gather(const char* text, Test test) {
    std::array<char, 64> hits{};
    for (std::size_t i = 0; i < 64; ++i) hits[i] = test(text[i]) ? 1 : 0;
    std::uint64_t mask = 0;
    for (std::size_t i = 0; i < 64; i += 8) {
      mask |= (load<std::uint64_t>(&hits[i]) * 0x0102040810204080U >> 56U) << i;
    }
    return mask;
  }
  static std::uint64_t equal(const char* text, char byte, char ignored = 0) {
    return gather(text, [=](char each) { return (each | ignored) == byte; });
  }
  static std::uint64_t whitespace(const char* text) {
    return gather(text, [](char each) { return each == ' ' || (each >= '\t' && each <= '\r'); });
  }
};

template <class Window>
[[gnu::always_inline]] inline std::uint64_t padded_whitespace(const char* text, std::size_t size) {
  if (size >= 64) return Window::whitespace(text);
  std::array<char, 64> copy{};
  std::memcpy(copy.data(), text, size);
  return Window::whitespace(copy.data()) | ~first_bits(size);
}

template <class Window>
[[gnu::always_inline]] inline std::size_t find_ends_in(std::string_view text, char byte,
                                                       std::uint32_t base, std::uint32_t* ends) {
  std::uint32_t* next = ends;
  for (std::size_t at = 0; at < text.size(); at += 64) {
    std::uint64_t hits = Window::equal(text.data() + at, byte) & first_bits(text.size() - at);
    std::uint32_t* const after = next + std::popcount(hits);
    // Four at a time whether or not there are four: the count is what a CPU cannot predict.
    do {
      for (int i = 0; i < 4; ++i, hits &= hits - 1) {
        *next++ = base + static_cast<std::uint32_t>(at + 1) +
                  static_cast<std::uint32_t>(std::countr_zero(hits));
      }
    } while (hits != 0);
    next = after;
  }
  return static_cast<std::size_t>(next - ends);
}

template <class Window>
[[gnu::always_inline]] inline std::size_t count_in(std::string_view text, char byte) {
  std::size_t count = 0;
  std::size_t at = 0;
  for (; at + 64 <= text.size(); at += 64) count += std::popcount(Window::equal(&text[at], byte));
  return count +
         std::popcount(Window::equal(text.data() + at, byte) & first_bits(text.size() - at));
}

template <class Window>
[[gnu::always_inline]] inline std::size_t find_both_in(SoughtByte first, SoughtByte second,
                                                       char ignored, std::size_t at,
                                                       std::size_t end) {
  for (; at + 64 <= end; at += 64) {
    const std::uint64_t hits = Window::equal(first.text + at, first.byte, ignored) &
                               Window::equal(second.text + at, second.byte, ignored);
    if (hits != 0) return at + static_cast<std::size_t>(std::countr_zero(hits));
  }
  for (; at < end; ++at) {
    if ((first.text[at] | ignored) == first.byte && (second.text[at] | ignored) == second.byte)
      break;
  }
  return at;
}

template <class Window>
[[gnu::always_inline]] inline CsvMasks csv_masks_in(const char* text, std::size_t size,
                                                    char separator) {
  std::array<char, 64> copy;
  if (size < copy.size()) [[unlikely]] {
    copy = {};
    text = static_cast<char*>(std::memcpy(copy.data(), text, size));
  }
  return {Window::equal(text, separator),
          Window::equal(text, '"') | Window::equal(text, '\n') | Window::equal(text, '\r')};
}

std::size_t portable_find_start(const StartTables& tables, const char* text, std::size_t from,
                                std::size_t end) {
  while (from < end && tables.sets_at(text + from) == 0) ++from;
  return from;
}

#ifdef __x86_64__
#define MR_AVX2 gnu::target("avx2,bmi,bmi2,popcnt")
#define MR_AVX512 gnu::target("avx512f,avx512bw,bmi,bmi2,popcnt")

// A table lookup by the low four bits gives a whitespace byte back unchanged, and no other.
inline __m128i whitespace_table() {
  return _mm_setr_epi8(' ', 0, 0, 0, 0, 0, 0, 0, 0, '\t', '\n', '\v', '\f', '\r', 0, 0);
}

struct Avx2Window {
  [[MR_AVX2]] static __m256i half(const char* text) {
    return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(text));
  }
  [[MR_AVX2]] static std::uint64_t same(__m256i left, __m256i right) {
    return static_cast<std::uint32_t>(_mm256_movemask_epi8(_mm256_cmpeq_epi8(left, right)));
  }
  [[MR_AVX2]] static std::uint64_t equal(const char* text, char byte, char ignored = 0) {
    const __m256i wanted = _mm256_set1_epi8(byte);
    const __m256i set = _mm256_set1_epi8(ignored);
    return same(half(text) | set, wanted) | same(half(text + 32) | set, wanted) << 32U;
  }
  [[MR_AVX2]] static __m256i look_up(const std::array<std::uint8_t, 16>& table, __m256i indexes) {
    const __m128i entries = _mm_loadu_si128(reinterpret_cast<const __m128i*>(table.data()));
    return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(entries), indexes);
  }
  [[MR_AVX2]] static std::uint64_t whitespace(const char* text) {
    const __m256i table = _mm256_broadcastsi128_si256(whitespace_table());
    const __m256i low = half(text);
    const __m256i high = half(text + 32);
    return same(low, _mm256_shuffle_epi8(table, low)) | same(high, _mm256_shuffle_epi8(table, high))
                                                            << 32U;
  }
};

[[MR_AVX2]] std::uint64_t avx2_whitespace(const char* text, std::size_t size) {
  return padded_whitespace<Avx2Window>(text, size);
}

[[MR_AVX2]] std::size_t avx2_find_ends(std::string_view text, char byte, std::uint32_t base,
                                       std::uint32_t* ends) {
  return find_ends_in<Avx2Window>(text, byte, base, ends);
}

[[MR_AVX2]] std::size_t avx2_count(std::string_view text, char byte) {
  return count_in<Avx2Window>(text, byte);
}

[[MR_AVX2]] std::size_t avx2_find_both(SoughtByte first, SoughtByte second, char ignored,
                                       std::size_t from, std::size_t end) {
  return find_both_in<Avx2Window>(first, second, ignored, from, end);
}

[[MR_AVX2]] CsvMasks avx2_csv_masks(const char* text, std::size_t size, char separator) {
  return csv_masks_in<Avx2Window>(text, size, separator);
}

// The method is Hyperscan's, and is known as Teddy.
[[MR_AVX2]] std::size_t avx2_find_start(const StartTables& tables, const char* text,
                                        std::size_t from, std::size_t end) {
  const __m256i nibble = _mm256_set1_epi8(15);
  for (; from + 32 <= end; from += 32) {
    __m256i sets = _mm256_set1_epi8(-1);
    for (std::size_t place = 0; place < StartTables::places; ++place) {
      const __m256i bytes = Avx2Window::half(text + from + place);
      sets &= Avx2Window::look_up(tables.low[place], bytes & nibble) &
              Avx2Window::look_up(tables.high[place], _mm256_srli_epi16(bytes, 4) & nibble);
    }
    if (_mm256_testz_si256(sets, sets) == 0)
      return from + std::countr_one(Avx2Window::same(sets, _mm256_setzero_si256()));
  }
  return portable_find_start(tables, text, from, end);
}

[[MR_AVX512]] std::uint64_t avx512_whitespace(const char* text, std::size_t size) {
  const std::uint64_t present =
      _bzhi_u64(~std::uint64_t{0}, static_cast<unsigned>(std::min<std::size_t>(size, 64)));
  const __m512i bytes = _mm512_maskz_loadu_epi8(present, text);
  const __m512i table = _mm512_maskz_broadcast_i32x4(0xffff, whitespace_table());
  return _mm512_cmpeq_epi8_mask(bytes, _mm512_shuffle_epi8(table, bytes)) | ~present;
}
#endif

std::uint64_t portable_whitespace(const char* text, std::size_t size) {
  return padded_whitespace<PortableWindow>(text, size);
}

std::size_t portable_find_ends(std::string_view text, char byte, std::uint32_t base,
                               std::uint32_t* ends) {
  return find_ends_in<PortableWindow>(text, byte, base, ends);
}

std::size_t portable_find_both(SoughtByte first, SoughtByte second, char ignored, std::size_t from,
                               std::size_t end) {
  return find_both_in<PortableWindow>(first, second, ignored, from, end);
}

}  // namespace

std::vector<Scanner> available_scanners() {
  std::vector<Scanner> scanners;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) {
    if (__builtin_cpu_supports("avx512bw")) {
      scanners.push_back({"AVX-512", avx512_whitespace, avx2_find_ends, avx2_count, avx2_find_both,
                          avx2_csv_masks, avx2_find_start});
    }
    scanners.push_back({"AVX2", avx2_whitespace, avx2_find_ends, avx2_count, avx2_find_both,
                        avx2_csv_masks, avx2_find_start});
  }
#endif
  scanners.push_back({"portable", portable_whitespace, portable_find_ends, count_in<PortableWindow>,
                      portable_find_both, csv_masks_in<PortableWindow>, portable_find_start});
  return scanners;
}

const Scanner& scanner() {
  static const Scanner fastest = available_scanners().front();
  return fastest;
}

std::size_t find_line_ends(std::string_view text, LineEnds& ends) {
  // Whole windows of 64 bytes need no slack.
  return scanner().find_ends(text.substr(0, std::min(text.size() / 64 * 64, line_window)), '\n', 0,
                             ends.data());
}

std::uint64_t whitespace_mask(const char* text, std::size_t size) {
  return scanner().whitespace_mask(text, size);
}

}  // namespace mr::detail
