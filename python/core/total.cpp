#include "total.hpp"

#include "mr/detail/codec.hpp"

namespace mr::python {
namespace {

constexpr char wide_integer = 'Q';
constexpr char long_sum = 'X';  // two doubles, and an ExactSum

template <class T>
T take_stored(std::string_view& bytes) {
  const T number = detail::load<T>(bytes.data());
  bytes.remove_prefix(sizeof number);
  return number;
}

// Three doubles whose sum it is.
std::array<double, 3> pieces_of(__int128_t number) {
  constexpr __int128_t unit = __int128_t{1} << 43U;
  const __int128_t low = number % unit;
  const __int128_t high = number / unit / unit * unit * unit;
  return {static_cast<double>(low), static_cast<double>(number - high - low),
          static_cast<double>(high)};
}

}  // namespace

bool Total::add(const Scalar& term) {
  if (term.is_whole()) {
    integer_ += term.integer;
  } else if (term.kind == Scalar::Kind::real) {
    add_float(term.real);
  } else {
    return term.kind == Scalar::Kind::none;
  }
  ++terms_;
  return true;
}

void Total::add_float(double term) {
  has_floats_ = true;
  if (add_exactly(high_, low_, term)) return;
  if (!std::isfinite(term) || !std::isfinite(high_)) {
    high_ = (std::isfinite(high_) ? 0 : high_) + (std::isfinite(term) ? 0 : term);
    low_ = 0;
    return;
  }
  // The errors may have piled up, and so left no room.
  if (const auto [sum, error] = two_sum(high_, low_); std::isfinite(error)) {
    high_ = sum;
    low_ = error;
    if (add_exactly(high_, low_, term)) return;
  }
  if (!rest_) rest_ = std::make_unique<ExactSum>();
  *rest_ += term;
}

void Total::add_stored(std::string_view& bytes, bool counted) {
  const char tag = take_stored<char>(bytes);
  if (!is_wide(tag)) {
    integer_ += take_stored<std::int64_t>(bytes);
  } else if (is_nothing(tag) || tag == wide_integer) {
    integer_ += take_stored<__int128_t>(bytes);
  } else {
    add_float(take_stored<double>(bytes));
    if (const auto low = take_stored<double>(bytes); low != 0) add_float(low);
  }
  if (tag == long_sum) {
    ExactSum rest;
    detail::Decoder<detail::Role::value> decoder(bytes);
    decoder.visit(rest);
    bytes = decoder.rest();
    rest_ = std::make_unique<ExactSum>(rest_ ? *rest_ + rest : rest);
  }
  terms_ += counted ? take_stored<std::uint64_t>(bytes) : is_nothing(tag) ? 0 : 1;
}

void Total::move_integer_to_floats() {
  if (integer_ == 0) return;
  for (const double piece : pieces_of(std::exchange(integer_, 0))) add_float(piece);
}

void Total::store(Scratch& out, Layout layout) {
  if (has_floats_) {
    move_integer_to_floats();
    out.put_tagged(rest_ ? long_sum : two_doubles, std::array{high_, low_});
    if (std::string bytes; rest_) out.write(detail::encode<detail::Role::value>(*rest_, bytes));
  } else if (layout.wide || integer_ != static_cast<std::int64_t>(integer_)) {
    out.put_tagged(terms_ == 0 ? wide_nothing : wide_integer, integer_);
  } else {
    out.put_tagged(terms_ == 0 ? narrow_nothing : narrow_integer,
                   static_cast<std::int64_t>(integer_));
  }
  if (layout.counted) out.put_number(terms_);
}

double Total::rounded() const {
  if (!rest_ && integer_ == 0) return high_ + low_;
  ExactSum all = rest_ ? *rest_ : ExactSum();
  for (const double piece : pieces_of(integer_)) all += piece;
  return ((all += high_) += low_).value();
}

py::object Total::sum() const {
  if (terms_ == 0) return py::none();
  return has_floats_ ? py::float_(rounded()) : integer_object(integer_);
}

py::object Total::mean() const { return terms_ == 0 ? py::none() : sum() / py::int_(terms_); }

}  // namespace mr::python
