// Python's keys as bytes whose order is that of the keys; see docs/formats.md.
//
// 1, 1.0 and True are one key, as in a dict. So which of them was emitted is no part of the key: it
// is the key's spelling, which travels at the start of the value.
#pragma once

#include "scalar.hpp"
#include "scratch.hpp"

namespace mr::python {

inline constexpr char spelling_mark = '~';  // no value starts with it

// Every tag is a control character, so other text is a key as it stands.
inline bool is_bare_text(std::string_view bytes) {
  return !bytes.empty() && static_cast<unsigned char>(bytes[0]) >= ' ';
}

class KeyEncoder {
 public:
  // The result lasts until the next call, and no longer than the key.
  std::string_view encode(const Item& key) {
    spelling_.clear();
    const Scalar* const first = key.fields.data();
    const bool is_bare =
        !key.is_tuple && first->kind == Scalar::Kind::text && is_bare_text(first->bytes);
    return is_bare ? first->bytes : encode_tagged(key);
  }
  // That of the last key. Most keys need none.
  bool has_spelling() const { return !spelling_.empty(); }
  void put_spelling(Scratch& value) const {
    if (spelling_.empty()) return;
    value.put(spelling_mark);
    value.write(spelling_);
    value.put(spelling_mark);
  }

 private:
  std::string_view encode_tagged(const Item& key);
  void put(const Scalar& field, bool nested);
  void put_object(py::handle field, bool nested);
  void put_real(double number);
  void put_halves(__int128_t halves);
  void put_bytes(char tag, std::string_view bytes, bool nested);
  void spell(char letter);

  Scratch bytes_;
  std::string storage_;
  std::string spelling_;
  std::size_t fields_ = 0;  // that are done, at any depth
};

// Removes the spelling from the start of a value, and returns it with its marks.
inline std::string_view take_spelling(std::string_view& value) {
  if (!value.starts_with(spelling_mark)) [[likely]] {
    return {};
  }
  const std::string_view spelling = value.substr(0, value.find(spelling_mark, 1) + 1);
  value.remove_prefix(spelling.size());
  return spelling;
}

py::object decode_key(std::string_view key, std::string_view spelling = {});
inline py::object key_of(const detail::Pair& pair) {
  std::string_view value = pair.value();
  return decode_key(pair.key(), take_spelling(value));
}
// For a message. It needs no interpreter, whose lock a crashed task may hold.
void print_key(std::string_view key, detail::ByteSink& text);

// Whether Python could compare the two.
bool are_comparable(std::string_view key, std::string_view other);

}  // namespace mr::python
