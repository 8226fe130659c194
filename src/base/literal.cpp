#include <algorithm>
#include <bit>
#include <numeric>

#include "base/scan.hpp"
#include "base/text.hpp"
#include "mr/lines.hpp"

namespace mr {
namespace {

using detail::lowercase;

// A rough order of bytes in prose and code, the commonest first. The rest count as rarest.
std::size_t rarity(char byte) {
  constexpr std::string_view common = " e_t0\tirsanocdlE,T1AupSRICm.fD2NLPMO()xh;g=-*3Fb4v/";
  return std::min(common.find(byte), common.size());
}

}  // namespace

struct Literal::Search {
  static constexpr std::size_t sets = 8;

  void choose_rarest() {
    std::vector<std::size_t> places(texts[0].size());
    std::iota(places.begin(), places.end(), 0);
    std::stable_sort(places.begin(), places.end(), [&](std::size_t left, std::size_t right) {
      return rarity(texts[0][left]) > rarity(texts[0][right]);
    });
    rarest = {places[0], places[places.size() > 1 ? 1 : 0]};
  }

  void fill_tables() {
    for (std::size_t index = 0; index < texts.size(); ++index) {
      for (std::size_t place = 0; place < detail::StartTables::places; ++place) {
        for (unsigned byte = 0; byte < 256; ++byte) {
          if (place < texts[index].size() && !is_same(texts[index][place], static_cast<char>(byte)))
            continue;
          tables.low[place][byte & 15U] |= static_cast<std::uint8_t>(1U << index % sets);
          tables.high[place][byte >> 4U] |= static_cast<std::uint8_t>(1U << index % sets);
        }
      }
    }
  }

  bool is_same(char wanted, char byte) const {
    return wanted == (any_case ? lowercase(byte) : byte);
  }
  bool starts(std::string_view text, const std::string& wanted) const {
    return text.size() >= wanted.size() &&
           std::equal(wanted.begin(), wanted.end(), text.begin(),
                      [this](char one, char other) { return is_same(one, other); });
  }

  std::size_t find_one(std::string_view text, std::size_t from) const {
    const std::string& wanted = texts[0];
    if (text.size() < wanted.size()) return std::string_view::npos;
    const std::size_t end = text.size() - wanted.size() + 1;
    const char ignored = any_case ? 'a' - 'A' : 0;
    const auto sought = [&](std::size_t place) {
      return detail::SoughtByte{text.data() + place, static_cast<char>(wanted[place] | ignored)};
    };
    for (; from < end; ++from) {
      from = detail::scanner().find_both(sought(rarest[0]), sought(rarest[1]), ignored, from, end);
      if (from < end && starts(text.substr(from), wanted)) return from;
    }
    return std::string_view::npos;
  }

  std::size_t find_any(std::string_view text, std::size_t from) const {
    const std::size_t end = text.size() - std::min(text.size(), detail::StartTables::places - 1);
    for (; from <= text.size(); ++from) {
      if (from < end) from = detail::scanner().find_start(tables, text.data(), from, end);
      for (unsigned left = from < end ? tables.sets_at(&text[from]) : 255; left != 0;
           left &= left - 1) {
        for (auto index = static_cast<std::size_t>(std::countr_zero(left)); index < texts.size();
             index += sets) {
          if (starts(text.substr(from), texts[index])) return from;
        }
      }
    }
    return std::string_view::npos;
  }

  bool is_one() const { return texts.size() == 1 && !texts[0].empty(); }

  std::vector<std::string> texts;
  bool any_case = false;
  std::array<std::size_t, 2> rarest{};  // of one text: the places of the bytes to look for first
  detail::StartTables tables;
};

Literal::Literal(std::string text, bool any_case) : Literal(any_of({std::move(text)}, any_case)) {}

Literal Literal::any_of(std::vector<std::string> texts, bool any_case) {
  Search search{std::move(texts), any_case};
  for (std::string& text : search.texts) {
    if (any_case) std::ranges::transform(text, text.begin(), lowercase);
  }
  search.is_one() ? search.choose_rarest() : search.fill_tables();
  return Literal(std::make_shared<const Search>(std::move(search)));
}

std::size_t Literal::find_in(std::string_view text, std::size_t from) const {
  return search_->is_one() ? search_->find_one(text, from) : search_->find_any(text, from);
}

}  // namespace mr
