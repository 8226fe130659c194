#include "fold.hpp"

#include <fmt/ranges.h>

#include <map>

#include "column.hpp"
#include "mr/detail/codec.hpp"
#include "total.hpp"
#include "value_codec.hpp"

namespace mr::python {
namespace {

using detail::load;

bool add_integers(std::span<char> total, std::string_view later) {
  std::int64_t sum = 0;
  if (total[0] != Total::narrow_integer || later[0] != Total::narrow_integer ||
      __builtin_add_overflow(load<std::int64_t>(&total[1]), load<std::int64_t>(&later[1]), &sum))
    return false;
  detail::store(&total[1], sum);
  return true;
}

bool add_floats(std::span<char> total, std::string_view later) {
  if (total[0] != Total::two_doubles || later[0] != Total::two_doubles) return false;
  auto sum = load<std::array<double, 2>>(&total[1]);
  const auto [high, low] = load<std::array<double, 2>>(&later[1]);
  if (low != 0 || !Total::add_exactly(sum[0], sum[1], high)) return false;
  detail::store(&total[1], sum);
  return true;
}

// Of numbers, or element by element of tuples or NumPy arrays.
class Sum : public Fold {
 public:
  explicit Sum(bool is_mean) : is_mean_(is_mean) { keeps_integers_ = !is_mean; }

  void encode(const Item& value, Scratch& out) override {
    if (value.is_tuple) return encode_tuple(value.fields, out);
    const Scalar& field = value.fields[0];
    if (field.kind != Scalar::Kind::object) return encode_term(field, out);
    if (PyTuple_Check(field.object)) {
      std::vector<Scalar> fields;
      for (PyObject* each : fields_of(field.object))
        fields.push_back({.kind = Scalar::Kind::object, .object = each});
      return encode_tuple(fields, out);
    }
    py::hasattr(field.object, "ravel") && py::hasattr(field.object, "flags")
        ? encode_array(field.object, out)
        : encode_term(field, out);
  }

  std::size_t update(std::span<const Update> updates, detail::Probe& probe) override {
    return update_each(updates, probe, [this](std::span<char> total, std::string_view later) {
      if (!add_integers(total, later) && !add_floats(total, later))
        return update_slowly(total, later);
      if (is_mean_) {
        char* const terms = total.last(8).data();
        detail::store(terms, load<std::uint64_t>(terms) + load<std::uint64_t>(&later.back() - 7));
      }
      return true;
    });
  }

  py::object value() override {
    const auto result = [&](const Total& total) { return is_mean_ ? total.mean() : total.sum(); };
    if (shape_.kind == scalar) return result(totals_[0]);
    py::list all;
    for (const Total& total : totals_) all.append(result(total));
    if (shape_.kind == tuple) return py::tuple(all);
    py::list sizes;
    for (const std::uint64_t size : shape_.sizes) sizes.append(size);
    return converter("to_array")(all, sizes);
  }

 private:
  static constexpr char scalar = '.';
  static constexpr char tuple = '(';
  static constexpr char array = '[';
  struct Shape {
    char kind = scalar;
    std::vector<std::uint64_t> sizes;

    bool operator==(const Shape&) const = default;
    std::string text() const {
      if (kind == scalar) return "a number";
      return kind == tuple ? fmt::format("a tuple of {}", sizes[0])
                           : fmt::format("an array of shape ({})", fmt::join(sizes, ", "));
    }
  };

  static void put_shape(const Shape& shape, Scratch& out) {
    if (shape.kind == scalar) return;
    out.put_tagged(shape.kind, static_cast<std::uint8_t>(shape.sizes.size()));
    for (const std::uint64_t size : shape.sizes) out.put_number(size);
  }
  // Returns the number of totals that follow.
  static std::size_t take_shape(std::string_view& bytes, Shape& shape) {
    shape.sizes.clear();
    shape.kind = bytes[0] == tuple || bytes[0] == array ? bytes[0] : scalar;
    if (shape.kind == scalar) return 1;
    std::size_t count = 1;
    for (int axis = 0; axis < bytes[1]; ++axis)
      count *= shape.sizes.emplace_back(load<std::uint64_t>(&bytes[2 + 8 * axis]));
    bytes.remove_prefix(2 + 8 * shape.sizes.size());
    return count;
  }

  void encode_term(const Scalar& term, Scratch& out) {
    if (term.kind == Scalar::Kind::integer && term.fits_int64() && keeps_integers_)
      return out.put_tagged(Total::narrow_integer, static_cast<std::int64_t>(term.integer));
    Total total;
    if (term.kind == Scalar::Kind::object ? !total.add(ScalarOf(term.object, Subclasses::convert))
                                          : !total.add(term)) {
      const py::object given = to_object(term);
      if (PyLong_Check(given.ptr()))
        raise(PyExc_OverflowError, "an integer that mrapp adds must fit in 64 bits");
      raise(PyExc_TypeError, "mrapp adds numbers, and tuples and NumPy arrays of them, but no " +
                                 type_name(given) + "; combine these with a function");
    }
    // From then on an integer leaves room for a float to join it.
    has_floats_ |= total.has_floats();
    keeps_integers_ &= !has_floats_;
    total.store(out, {has_floats_, is_mean_});
  }
  void encode_tuple(std::span<const Scalar> fields, Scratch& out) {
    later_.kind = tuple;
    later_.sizes.assign(1, fields.size());
    put_shape(later_, out);
    for (const Scalar& field : fields) encode_term(field, out);
  }
  void encode_array(py::handle numbers, Scratch& out) {
    later_ = {array};
    for (const py::handle size : numbers.attr("shape"))
      later_.sizes.push_back(size.cast<std::uint64_t>());
    put_shape(later_, out);
    const auto column = make_column(numbers.attr("ravel")());
    for (Scalar term; column->next(term);) encode_term(term, out);
  }

  void begin(std::string_view value) override {
    is_empty_ = true;
    join(value);
  }
  void join(std::string_view later) override {
    if (!is_empty_ && shape_.kind == scalar && later[0] == Total::narrow_integer)
      return totals_[0].add_stored(later, is_mean_);
    const std::size_t count = take_shape(later, later_);
    if (is_empty_) {
      shape_ = later_;
      is_wide_ = false;
      totals_.resize(count);
      for (Total& total : totals_) total = {};
    } else if (later_.kind == scalar && Total::is_nothing(later[0])) {
      return;
    } else if (shape_ != later_) {
      throw std::invalid_argument("cannot add " + later_.text() + " to " + shape_.text());
    }
    is_empty_ = later_.kind == scalar && Total::is_nothing(later[0]);
    for (Total& total : totals_) {
      is_wide_ |= Total::is_wide(later[0]);
      total.add_stored(later, is_mean_);
    }
  }
  void store(Scratch& out) override {
    put_shape(shape_, out);
    for (Total& total : totals_) total.store(out, {is_wide_, is_mean_});
  }

  const bool is_mean_;
  bool has_floats_ = false;  // among what it has encoded
  bool is_wide_ = false;
  bool is_empty_ = true;  // all so far were None, which has no shape
  Shape shape_;
  Shape later_;
  std::vector<Total> totals_;
};

class Count final : public Sum {
 public:
  Count() : Sum(false) { keeps_integers_ = false; }
  void encode(const Item& /*value*/, Scratch& out) override {
    out.put_tagged(Total::narrow_integer, std::int64_t{1});
  }
};

// The least or the greatest, in the order of keys. An int or a float has 8 bytes; anything else is
// encoded as a key.
class Extreme final : public Fold {
 public:
  explicit Extreme(bool greatest) : greatest_(greatest) {}

  void encode(const Item& value, Scratch& out) override {
    const Scalar field = value.is_tuple ? Scalar{Scalar::Kind::object} : value.fields[0];
    if (field.kind == Scalar::Kind::none) return out.put_tagged(nothing, std::int64_t{0});
    if (field.kind == Scalar::Kind::real) return out.put_tagged(real, field.real);
    if (field.kind == Scalar::Kind::integer && field.fits_int64())
      return out.put_tagged(integer, static_cast<std::int64_t>(field.integer));
    const std::string_view bytes = encoders_[0].encode(value);
    out.put(ordered);
    encoders_[0].put_spelling(out);
    out.put(ordered);
    out.write(bytes);
  }

  std::size_t update(std::span<const Update> updates, detail::Probe& probe) override {
    return update_each(updates, probe, [this](std::span<char> total, std::string_view later) {
      return !beats(later, {total.data(), total.size()}) || overwrite(total, later);
    });
  }

  py::object value() override {
    if (best_[0] != ordered) return to_object(number_in(best_));
    std::string_view bytes = std::string_view(best_).substr(1);
    const std::string_view spelling = take_spelling(bytes);
    return decode_key(bytes.substr(1), spelling);
  }

 private:
  static constexpr char nothing = '-';
  static constexpr char integer = 'q';
  static constexpr char real = 'd';
  static constexpr char ordered = 'k';

  static Scalar number_in(std::string_view value) {
    if (value[0] == real) return {.kind = Scalar::Kind::real, .real = load<double>(&value[1])};
    if (value[0] == integer) return {Scalar::Kind::integer, load<std::int64_t>(&value[1])};
    return {};
  }
  static std::string_view as_key(std::string_view value, KeyEncoder& encoder) {
    const Scalar number = number_in(value);
    if (value[0] != ordered) return encoder.encode({{&number, 1}});
    value.remove_prefix(1);
    take_spelling(value);
    return value.substr(1);
  }

  bool beats(std::string_view later, std::string_view best) {
    const auto wins = [&](const auto& new_one, const auto& old) {
      return greatest_ ? old < new_one : new_one < old;
    };
    if (later[0] == nothing || best[0] == nothing) return later[0] != nothing;
    if (later[0] == integer && best[0] == integer)
      return wins(load<std::int64_t>(&later[1]), load<std::int64_t>(&best[1]));
    if (later[0] == real && best[0] == real) {
      return wins(detail::to_ordered(load<double>(&later[1])),
                  detail::to_ordered(load<double>(&best[1])));
    }
    const std::string_view new_key = as_key(later, encoders_[0]);
    const std::string_view old_key = as_key(best, encoders_[1]);
    if (!are_comparable(new_key, old_key))
      throw std::invalid_argument("its values are of different types, which have no order");
    return wins(new_key, old_key);
  }

  void begin(std::string_view value) override { best_ = value; }
  void join(std::string_view later) override {
    if (beats(later, best_)) best_ = later;
  }
  void store(Scratch& out) override { out.write(best_); }

  const bool greatest_;
  std::string best_;
  std::array<KeyEncoder, 2> encoders_;
};

class First final : public Fold {
 public:
  void encode(const Item& value, Scratch& out) override { encode_value(value, out); }
  std::size_t update(std::span<const Update> updates, detail::Probe& /*probe*/) override {
    return updates.size();
  }
  py::object value() override { return decode_value(first_); }

 private:
  void begin(std::string_view value) override { first_ = value; }
  void join(std::string_view /*later*/) override {}
  void store(Scratch& out) override { out.write(first_); }

  std::string first_;
};

class PythonCombiner final : public Fold {
 public:
  explicit PythonCombiner(SharedObject function) : function_(std::move(function)) {}
  ~PythonCombiner() override { const SharedObject left(std::move(total_)); }

  void encode(const Item& value, Scratch& out) override { encode_value(value, out); }
  std::size_t update(std::span<const Update> updates, detail::Probe& probe) override {
    return in_python([&] {
      return update_each(updates, probe, [this](std::span<char> total, std::string_view later) {
        bytes_.clear();
        encode_value(combined(decode_value({total.data(), total.size()}), later), bytes_);
        return overwrite(total, bytes_.view());
      });
    });
  }
  py::object value() override { return total_; }

 private:
  py::object combined(const py::object& earlier, std::string_view later) const {
    py::object result = call(function_.get(), earlier, decode_value(later));
    // As after `earlier.extend(later)` with no return, which would lose every value.
    if (result.is_none() &&
        (PyList_Check(earlier.ptr()) || PyDict_Check(earlier.ptr()) || PySet_Check(earlier.ptr())))
      raise(PyExc_TypeError, "the combiner returned None; it must return the combined value");
    return result;
  }

  void begin(std::string_view value) override {
    in_python([&] { total_ = decode_value(value); });
  }
  void join(std::string_view later) override {
    in_python([&] { total_ = combined(total_, later); });
  }
  void store(Scratch& out) override {
    in_python([&] { encode_value(total_, out); });
  }

  const SharedObject function_;
  py::object total_;
  Scratch bytes_;
};

}  // namespace

void Fold::start(std::string_view value) {
  spelling_ = take_spelling(value);
  begin(value);
}

void Fold::add(std::string_view value) {
  take_spelling(value);
  join(value);
}

std::string_view Fold::result() {
  result_.clear();
  result_.write(spelling_);
  store(result_);
  return result_.view();
}

bool Fold::update_slowly(std::span<char> total, std::string_view later) {
  begin({total.data(), total.size()});
  join(later);
  result_.clear();
  store(result_);
  return overwrite(total, result_.view());
}

std::function<std::unique_ptr<Fold>()> fold_maker(const py::object& how) {
  if (how.is_none()) return nullptr;
  if (!py::isinstance<py::str>(how))
    return [function = SharedObject(how)] { return std::make_unique<PythonCombiner>(function); };
  const std::map<std::string, std::function<std::unique_ptr<Fold>()>> built_in{
      {"sum", [] { return std::make_unique<Sum>(false); }},
      {"mean", [] { return std::make_unique<Sum>(true); }},
      {"count", [] { return std::make_unique<Count>(); }},
      {"min", [] { return std::make_unique<Extreme>(false); }},
      {"max", [] { return std::make_unique<Extreme>(true); }},
      {"first", [] { return std::make_unique<First>(); }}};
  return built_in.at(how.cast<std::string>());
}

}  // namespace mr::python
