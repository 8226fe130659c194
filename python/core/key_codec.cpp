#include "key_codec.hpp"

#include <cmath>

#include "mr/detail/codec.hpp"

namespace mr::python {
namespace {

namespace key_tag {
constexpr char close = 0x00;
constexpr char none = 0x01;
constexpr char below_integers = 0x02;
constexpr char zero = 0x0c;  // plus or minus the number of bytes that follow
constexpr char above_integers = 0x16;
constexpr char date = 0x17;  // and one more for each kind of time
constexpr char bytes = 0x1a;
constexpr char tuple = 0x1b;
constexpr char text = 0x1f;
}  // namespace key_tag

namespace spelled {
constexpr char plainly = '.';
constexpr char real = 'f';
constexpr char boolean = '?';
constexpr char with_surrogates = 'p';
}  // namespace spelled

template <class T>
void put_ordered(Scratch& out, T number) {
  out.put_number(detail::swap_bytes(detail::to_ordered(number)));
}

class KeyDecoder {
 public:
  KeyDecoder(std::string_view key, std::string_view spelling)
      : rest_(key), spelling_(spelling.substr(spelling.empty() ? 0 : 1)) {}

  bool opens_tuple() { return take(key_tag::tuple); }
  bool closes_tuple() { return rest_.empty() || take(key_tag::close); }

  // It lasts until the next call.
  Scalar field(bool nested) {
    const char letter = spelling_.empty() ? spelled::plainly : spelling_[0];
    spelling_.remove_prefix(spelling_.empty() ? 0 : 1);
    const auto text =
        letter == spelled::with_surrogates ? Scalar::Kind::surrogate_text : Scalar::Kind::text;
    if (is_bare_text(rest_)) return {.kind = text, .bytes = rest_};
    const char tag = rest_.at(0);
    rest_.remove_prefix(1);
    if (tag == key_tag::none) return {};
    if (tag == key_tag::text) return {.kind = text, .bytes = take_bytes(nested)};
    if (tag == key_tag::bytes) return {.kind = Scalar::Kind::bytes, .bytes = take_bytes(nested)};
    if (tag < key_tag::date) return take_number(tag, letter);
    return {static_cast<Scalar::Kind>(static_cast<int>(Scalar::Kind::date) + tag - key_tag::date),
            take_plain<std::int64_t>()};
  }

 private:
  bool take(char tag) { return rest_.starts_with(tag) && (rest_.remove_prefix(1), true); }

  template <class T>
  T take_plain() {
    T item{};
    detail::Decoder<detail::Role::key> decoder(rest_);
    decoder.visit(item);
    rest_ = decoder.rest();
    return item;
  }
  std::string_view take_bytes(bool nested) {
    return nested ? storage_ = take_plain<std::string>() : rest_;
  }

  Scalar take_number(char tag, char letter) {
    const auto real = [](double number) {
      return Scalar{.kind = Scalar::Kind::real, .real = number};
    };
    if (tag == key_tag::below_integers || tag == key_tag::above_integers)
      return real(take_plain<double>());
    __int128_t halves = tag < key_tag::zero ? -1 : 0;
    const auto size = static_cast<std::size_t>(std::abs(tag - key_tag::zero));
    for (const char byte : rest_.substr(0, size))
      halves = halves * 256 + static_cast<unsigned char>(byte);
    rest_.remove_prefix(size);
    if (halves % 2 != 0) return real(take_plain<double>());
    if (letter == spelled::real) return real(static_cast<double>(halves >> 1U));
    return {letter == spelled::boolean ? Scalar::Kind::boolean : Scalar::Kind::integer,
            halves >> 1U};
  }

  std::string_view rest_;
  std::string_view spelling_;
  std::string storage_;
};

py::object decode_field(KeyDecoder& key, bool nested) {
  if (!key.opens_tuple()) return to_object(key.field(nested));
  py::list fields;
  while (!key.closes_tuple()) fields.append(decode_field(key, true));
  return checked(PyList_AsTuple(fields.ptr()));
}

void print_field(KeyDecoder& key, bool nested, detail::ByteSink& text) {
  if (!key.opens_tuple()) {
    const Scalar field = key.field(nested);
    return field.kind == Scalar::Kind::none ? text.write("None") : write_scalar(text, field);
  }
  text.put('(');
  for (bool first = true; !key.closes_tuple(); first = false) {
    if (!first) text.write(", ");
    print_field(key, true, text);
  }
  text.put(')');
}

}  // namespace

std::string_view KeyEncoder::encode_tagged(const Item& key) {
  bytes_.clear();
  fields_ = 0;
  if (key.is_tuple) bytes_.put(key_tag::tuple);
  for (const Scalar& field : key.fields) put(field, key.is_tuple);
  return bytes_.view();
}

void KeyEncoder::put(const Scalar& field, bool nested) {
  switch (field.kind) {
    case Scalar::Kind::object:
      return put_object(field.object, nested);
    case Scalar::Kind::none:
      bytes_.put(key_tag::none);
      break;
    case Scalar::Kind::boolean:
      spell(spelled::boolean);
      [[fallthrough]];
    case Scalar::Kind::integer:
      put_halves(2 * field.integer);
      break;
    case Scalar::Kind::real:
      put_real(field.real);
      break;
    case Scalar::Kind::surrogate_text:
      spell(spelled::with_surrogates);
      [[fallthrough]];
    case Scalar::Kind::text:
      put_bytes(key_tag::text, field.bytes, nested);
      break;
    case Scalar::Kind::bytes:
      put_bytes(key_tag::bytes, field.bytes, nested);
      break;
    default:
      bytes_.put(static_cast<char>(key_tag::date + static_cast<int>(field.kind) -
                                   static_cast<int>(Scalar::Kind::date)));
      put_ordered(bytes_, static_cast<std::int64_t>(field.integer));
  }
  ++fields_;
}

void KeyEncoder::put_object(py::handle field, bool nested) {
  if (PyTuple_Check(field.ptr())) {
    const Nesting nesting;
    bytes_.put(key_tag::tuple);
    for (PyObject* each : fields_of(field)) put(ScalarOf(each, Subclasses::convert), true);
    if (nested) bytes_.put(key_tag::close);
    return;
  }
  const ScalarOf scalar(field, Subclasses::convert);
  if (scalar.kind != Scalar::Kind::object) return put(scalar, nested);
  if (PyLong_Check(field.ptr()))
    raise(PyExc_OverflowError, "an integer in a key must fit in 64 bits; use its bytes or digits");
  raise(PyExc_TypeError,
        "a key cannot hold a " + type_name(field) +
            "; use str, bytes, numbers, None, dates (to the microsecond), and tuples of these");
}

// A float takes its place among the integers: an odd number of halves is between two of them.
void KeyEncoder::put_real(double number) {
  if (!(number >= -0x1p63 && number < 0x1p64)) {
    bytes_.put(number < 0 ? key_tag::below_integers : key_tag::above_integers);
    return put_ordered(bytes_, number);
  }
  const double whole = std::floor(number);
  const __int128_t below = whole < 0 ? __int128_t{static_cast<std::int64_t>(whole)}
                                     : __int128_t{static_cast<std::uint64_t>(whole)};
  put_halves(2 * below + (whole == number ? 0 : 1));
  whole == number ? spell(spelled::real) : put_ordered(bytes_, number);
}

void KeyEncoder::put_halves(__int128_t halves) {
  const bool negative = halves < 0;
  const auto bits = static_cast<__uint128_t>(negative ? ~halves : halves);
  const auto low = static_cast<std::uint64_t>(bits);
  const int size =
      bits != low ? 9 : std::max((static_cast<int>(std::bit_width(low)) + 7) / 8, negative ? 1 : 0);
  char* const at = bytes_.reserve();
  *at = static_cast<char>(key_tag::zero + (negative ? -size : size));
  const __uint128_t leading = static_cast<__uint128_t>(halves) << (size == 0 ? 0 : 128 - 8 * size);
  detail::store(at + 1, detail::swap_bytes(leading));
  bytes_.commit(at + 1 + size);
}

void KeyEncoder::put_bytes(char tag, std::string_view bytes, bool nested) {
  if (!nested && tag == key_tag::text && is_bare_text(bytes)) return bytes_.write(bytes);
  bytes_.put(tag);
  if (!nested) return bytes_.write(bytes);
  storage_.clear();
  detail::Encoder<detail::Role::key>(storage_).visit(bytes);
  bytes_.write(storage_);
}

void KeyEncoder::spell(char letter) {
  spelling_.resize(fields_, spelled::plainly);
  spelling_ += letter;
}

py::object decode_key(std::string_view key, std::string_view spelling) {
  if (spelling.empty() && is_bare_text(key)) return text_object(key);
  KeyDecoder decoder(key, spelling);
  return decode_field(decoder, false);
}

void print_key(std::string_view key, detail::ByteSink& text) {
  KeyDecoder decoder(key, {});
  if (!key.empty()) print_field(decoder, false, text);
}

bool are_comparable(std::string_view key, std::string_view other) {
  const auto family = [](std::string_view bytes) {
    const char tag = is_bare_text(bytes) ? key_tag::text : bytes[0];
    return tag >= key_tag::below_integers && tag <= key_tag::above_integers ? key_tag::zero : tag;
  };
  return family(key) == family(other);
}

}  // namespace mr::python
