#include "sort_order.hpp"

#include <algorithm>
#include <charconv>
#include <stdexcept>

#include "key_bytes.hpp"

namespace mrapp {

void OrderOptions::add_to(mr::Job<>& job) {
  job.option("-t,--field-separator", separator, "One character between fields (runs of blanks)")
      .option("-k,--key", keys, "F[.C][bfgnr][,F[.C][bfgnr]], as in GNU sort; may be repeated")
      .option("-n,--numeric-sort", numeric, "Compare as decimal numbers")
      .option("-g,--general-numeric-sort", general_numeric, "Compare as floats, such as 1e-3")
      .option("-f,--ignore-case", fold_case, "Compare a to z as A to Z")
      .option("-s,--stable", stable, "The default: equal keys stay in input order")
      .option("-r,--reverse", reverse, "Descending order")
      .option("-b,--ignore-leading-blanks", skip_blanks, "Skip the blanks before a key")
      .option("-u,--unique", unique, "Only the first record of each key")
      .option("--key-size", key_size, "Compare only so many bytes of each record");
}

SortOrder::SortOrder(const OrderOptions& order, const mr::Options& options)
    : key_size_(order.key_size == 0 ? std::string_view::npos : order.key_size) {
  if (options.record_size != 0 && order.key_size > options.record_size) {
    throw std::invalid_argument("--key-size is more than --record-size");
  }
  if (order.separator == "\\t" || order.separator == "\\0") {
    separator_ = order.separator[1] == 't' ? '\t' : '\0';
  } else if (order.separator.size() > 1) {
    throw std::invalid_argument("-t takes one character of one byte");
  } else if (!order.separator.empty()) {
    separator_ = order.separator[0];
  }
  for (const std::string& key : order.keys) fields_.push_back(parse_key(key, order));
  if (fields_.empty() && (order.numeric || order.general_numeric || order.fold_case ||
                          order.reverse || order.skip_blanks)) {
    fields_.push_back(parse_key("1", order));
  }
}

SortOrder::Field SortOrder::parse_key(const std::string& text, const OrderOptions& order) {
  const auto refuse = [&](const std::string& why) {
    throw std::invalid_argument("-k " + text + ": " + why);
  };
  const char* at = text.c_str();
  const auto number = [&](std::size_t least) {
    std::size_t value = 0;
    const auto [end, error] = std::from_chars(at, text.c_str() + text.size(), value);
    if (error != std::errc{} || value < least) refuse("fields and characters count from 1");
    at = end;
    return value;
  };
  Field field;
  bool has_letters = false;
  const auto edge = [&](std::size_t least_character) {
    Edge parsed{number(1), least_character};
    if (*at == '.') {
      ++at;
      parsed.character = number(least_character);
    }
    constexpr std::string_view letters = "bfgnr";
    const std::array flags{&parsed.skip_blanks, &field.fold_case, &field.general_numeric,
                           &field.numeric, &field.reverse};
    for (; letters.find(*at) != letters.npos; ++at, has_letters = true)
      *flags[letters.find(*at)] = true;
    return parsed;
  };
  field.first = edge(1);
  if (*at == ',') {
    ++at;
    field.last = edge(0);
  }
  if (*at != '\0')
    refuse(std::string("'") + *at + "' is not supported; a key takes b, f, g, n and r");
  // As in GNU sort, a key with any letter of its own takes none of the global options.
  if (!has_letters) {
    field.numeric = order.numeric;
    field.general_numeric = order.general_numeric;
    field.fold_case = order.fold_case;
    field.reverse = order.reverse;
    field.first.skip_blanks = order.skip_blanks;
    if (field.last) field.last->skip_blanks = order.skip_blanks;
  }
  if (field.numeric && field.general_numeric)
    throw std::invalid_argument("a key is compared by -n or -g, not both");
  return field;
}

// With no separator, a field is some blanks and then all up to the next.
std::size_t SortOrder::field_end(std::string_view record, std::size_t start) const {
  if (separator_) return std::min(record.find(*separator_, start), record.size());
  return skip(record, skip(record, start, is_blank), [](char byte) { return !is_blank(byte); });
}

std::size_t SortOrder::field_start(std::string_view record, std::size_t field) const {
  std::size_t at = 0;
  for (; field > 1 && at < record.size(); --field)
    at = field_end(record, at) + (separator_ ? 1 : 0);
  return std::min(at, record.size());
}

std::string_view SortOrder::extract(std::string_view record, const Field& field) const {
  const auto locate = [&](const Edge& edge, std::size_t characters) {
    std::size_t at = field_start(record, edge.field);
    if (edge.skip_blanks) at = skip(record, at, is_blank);
    return at + std::min(characters, record.size() - at);
  };
  const std::size_t begin = locate(field.first, field.first.character - 1);
  const std::size_t end = !field.last ? record.size()
                          : field.last->character == 0
                              ? field_end(record, field_start(record, field.last->field))
                              : locate(*field.last, field.last->character);
  return record.substr(begin, std::max(begin, end) - begin);
}

std::string_view SortOrder::encode(std::string_view record) {
  if (fields_.size() == 1 && !fields_[0].numeric && !fields_[0].general_numeric &&
      !fields_[0].fold_case && !fields_[0].reverse) {
    return extract(record, fields_[0]);
  }
  key_.clear();
  for (const Field& field : fields_) {
    const std::size_t first = key_.size();
    std::string_view text = extract(record, field);
    if (field.fold_case) {
      for (char& byte : folded_.assign(text))
        byte = byte >= 'a' && byte <= 'z' ? static_cast<char>(byte - ('a' - 'A')) : byte;
      text = folded_;
    }
    (field.numeric           ? append_number
     : field.general_numeric ? append_general_number
                             : append_text)(key_, text);
    if (field.reverse) invert_from(key_, first);
  }
  return key_;
}

}  // namespace mrapp
