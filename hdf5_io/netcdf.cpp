#include "hdf5_io/netcdf.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <limits>
#include <memory>

#include "hdf5_io/files.hpp"

namespace mr::detail::h5 {
namespace {

template <class Visit>
auto with_number_type(NumberType type, Visit visit) {
  if (type.is_float) {
    return type.size == 4 ? visit(float{}) : type.size == 8 ? visit(double{}) : visit(0.0L);
  }
  if (type.size == 1) return type.is_signed ? visit(std::int8_t{}) : visit(std::uint8_t{});
  if (type.size == 2) return type.is_signed ? visit(std::int16_t{}) : visit(std::uint16_t{});
  if (type.size == 4) return type.is_signed ? visit(std::int32_t{}) : visit(std::uint32_t{});
  return type.is_signed ? visit(std::int64_t{}) : visit(std::uint64_t{});
}

template <class T>
bool holds_exactly(long double number) {
  if (!std::isfinite(number)) return std::is_floating_point_v<T>;
  return number >= std::numeric_limits<T>::lowest() && number <= std::numeric_limits<T>::max() &&
         static_cast<T>(number) == number;
}

bool fits_single(NumberType type) { return type.size <= (type.is_float ? 4 : 2); }

struct Attribute {
  NumberType type{true, true, sizeof(double)};
  std::vector<long double> numbers;
  std::string text;
};

bool has_attribute(hid_t object, const char* name) { return check(H5Aexists(object, name)) > 0; }

std::optional<Attribute> find_attribute(hid_t object, const char* name) {
  if (!has_attribute(object, name)) return std::nullopt;
  const Handle handle(H5Aopen(object, name, H5P_DEFAULT));
  const Handle type(H5Aget_type(*handle));
  const auto count = check(H5Sget_simple_extent_npoints(*Handle(H5Aget_space(*handle))));
  Attribute attribute;
  if (const auto number_type = number_type_of(*type); number_type && count > 0) {
    attribute.type = *number_type;
    attribute.numbers.resize(static_cast<std::size_t>(count));
    check(H5Aread(*handle, H5T_NATIVE_LDOUBLE, attribute.numbers.data()));
  } else if (H5Tget_class(*type) == H5T_STRING && count == 1) {
    if (check(H5Tis_variable_str(*type)) > 0) {
      char* text = nullptr;
      check(H5Aread(*handle, *type, &text));
      const std::unique_ptr<char, decltype(&H5free_memory)> owner(text, H5free_memory);
      if (text != nullptr) attribute.text = text;
    } else {
      std::vector<char> text(H5Tget_size(*type) + 1);
      check(H5Aread(*handle, *type, text.data()));
      attribute.text = text.data();
    }
  }
  return attribute;
}

long double default_fill(NumberType type) {
  if (type.is_float) return 9.9692099683868690e+36;
  const long double count = std::ldexp(1.0L, static_cast<int>(8 * type.size));
  const int from_the_end = type.size == 8 ? 2 : 1;
  return type.is_signed ? from_the_end - count / 2 : count - from_the_end;
}

// netCDF4-python takes any HDF5 file for netCDF. Here, 65535 from a camera must stay a number.
bool has_default_fill(hid_t dataset, NumberType type) {
  const Handle creation(H5Dget_create_plist(dataset));
  H5D_fill_value_t status{};
  check(H5Pfill_value_defined(*creation, &status));
  const bool filled = status == H5D_FILL_VALUE_USER_DEFINED;
  if (type.size == 1 && !filled) return false;
  const Handle root(H5Gopen2(dataset, "/", H5P_DEFAULT));
  if (has_attribute(*root, "_NCProperties") || has_attribute(*root, "_nc3_strict") ||
      has_attribute(dataset, "_Netcdf4Dimid") || has_attribute(dataset, "_Netcdf4Coordinates")) {
    return true;
  }
  // Old releases of netCDF left none of those marks, but always did all of the following.
  unsigned order = 0;
  check(H5Pget_attr_creation_order(*creation, &order));
  if (!filled || order == 0 ||
      !(has_attribute(dataset, "DIMENSION_LIST") || has_attribute(dataset, "CLASS"))) {
    return false;
  }
  long double fill = 0;
  check(H5Pget_fill_value(*creation, H5T_NATIVE_LDOUBLE, &fill));
  return fill == default_fill(type);
}

class EncodingReader {
 public:
  EncodingReader(hid_t dataset, NumberType type, std::vector<std::string>& ignored)
      : dataset_(dataset), type_(type), ignored_(ignored) {
    const auto mark = find_attribute(dataset, "_Unsigned");
    if (mark && (mark->text == "true" || mark->text == "True") && type.is_signed && !type.is_float)
      encoding_.unsigned_size = type.size;
  }

  const Encoding& encoding() const { return encoding_; }

  void read_missing() {
    auto missing = stored_numbers("missing_value");
    auto fill = stored_numbers("_FillValue");
    // The default of a signed type is negative, so it matches no unsigned number.
    if (fill.empty() && encoding_.unsigned_size == 0 && has_default_fill(dataset_, type_))
      fill = {default_fill(type_)};
    missing.insert(missing.end(), fill.begin(), fill.end());
    encoding_.nan_is_missing =
        std::erase_if(missing, [](auto each) { return std::isnan(each); }) > 0;
    std::ranges::sort(missing);
    missing.erase(std::unique(missing.begin(), missing.end()), missing.end());
    encoding_.missing = std::move(missing);
  }

  void read_valid_range() {
    const auto range = stored_numbers("valid_range");
    const auto bound = [&](std::size_t end, const char* name) -> std::optional<long double> {
      const auto numbers = range.size() == 2 ? std::vector{range[end]} : stored_numbers(name);
      if (numbers.size() > 1) ignored_.emplace_back(name);
      if (numbers.size() != 1 || std::isnan(numbers[0])) return std::nullopt;
      return numbers[0];
    };
    encoding_.valid_min = bound(0, "valid_min");
    encoding_.valid_max = bound(1, "valid_max");
  }

  void read_packing() {
    const auto scale = operand("scale_factor");
    const auto offset = operand("add_offset");
    if ((scale && scale->numbers.size() != 1) || (offset && offset->numbers.size() != 1)) return;
    const bool scales = scale && scale->numbers[0] != 1;
    const bool shifts = offset && offset->numbers[0] != 0;
    if (scale && offset && !scales && !shifts) {
      // Together, 1 and 0 still ask for the type of the first.
      if (scale->type.is_float) encoding_.scale = {1, fits_single(scale->type)};
      return;
    }
    if (!scales && !shifts) return;
    NumberType result = type_;
    const auto step = [&](const Attribute& attribute) {
      const bool is_float = result.is_float || attribute.type.is_float;
      const bool small = fits_single(result) && fits_single(attribute.type);
      result = {is_float, true, !small ? 8U : is_float ? 4U : 2U};
      return Encoding::Step{static_cast<double>(attribute.numbers[0]), is_float && small};
    };
    if (scale) encoding_.scale = step(*scale);
    if (offset) encoding_.offset = step(*offset);
  }

 private:
  // An attribute that is compared with stored numbers counts only if their type holds it.
  std::vector<long double> stored_numbers(const char* name) {
    auto attribute = find_attribute(dataset_, name);
    if (!attribute) return {};
    const bool usable = with_number_type(type_, [&]<class T>(T /*type*/) {
      return std::ranges::all_of(attribute->numbers, holds_exactly<T>);
    });
    if (!usable || attribute->numbers.empty()) {
      ignored_.emplace_back(name);
      return {};
    }
    for (long double& number : attribute->numbers) {
      if (encoding_.unsigned_size != 0 && number < 0)
        number += std::ldexp(1.0L, static_cast<int>(8 * type_.size));
    }
    return attribute->numbers;
  }

  std::optional<Attribute> operand(const char* name) {
    auto attribute = find_attribute(dataset_, name);
    if (!attribute) return std::nullopt;
    char* end = nullptr;
    const double parsed = std::strtod(attribute->text.c_str(), &end);
    if (!attribute->text.empty() && *end == '\0') attribute->numbers = {parsed};
    if (attribute->numbers.size() != 1) ignored_.emplace_back(name);
    return attribute;
  }

  hid_t dataset_;
  NumberType type_;
  std::vector<std::string>& ignored_;
  Encoding encoding_;
};

}  // namespace

NumberType Encoding::viewed(NumberType stored) const {
  return unsigned_size != 0 ? NumberType{false, false, unsigned_size} : stored;
}

bool Encoding::find_missing(NumberType viewed, const void* numbers, std::size_t count,
                            bool* flags) const {
  return with_number_type(viewed, [&]<class T>(T /*type*/) {
    const auto flag = [&](auto is_missing) {
      for (std::size_t i = 0; i < count; ++i)
        flags[i] |= is_missing(static_cast<const T*>(numbers)[i]);
    };
    // A view may have another type than the source whose attributes it took.
    const auto flag_against = [&](std::optional<long double> bound, auto compare) {
      if (!bound) return;
      if (!holds_exactly<T>(*bound)) return flag([&](T each) { return compare(each, *bound); });
      flag([compare, typed = static_cast<T>(*bound)](T each) { return compare(each, typed); });
    };
    std::fill_n(flags, count, false);
    for (const long double each : missing) flag_against(each, std::equal_to{});
    flag_against(valid_min, std::less{});
    flag_against(valid_max, std::greater{});
    if (nan_is_missing) flag([](T each) { return std::isnan(each); });
    return std::memchr(flags, 1, count) != nullptr;
  });
}

void Encoding::unpack(NumberType viewed, const void* numbers, std::size_t count, double* to) const {
  with_number_type(viewed, [&]<class T>(T /*type*/) {
    std::transform(static_cast<const T*>(numbers), static_cast<const T*>(numbers) + count, to,
                   [](T each) { return static_cast<double>(each); });
  });
  // Two passes, so that no compiler fuses them and rounds once where NumPy rounds twice.
  const auto take = [&](const std::optional<Step>& step, auto operation) {
    if (!step) return;
    std::transform(to, to + count, to, [operation, by = *step](double each) -> double {
      const double exact = operation(each, by.operand);
      return by.single ? static_cast<float>(exact) : exact;
    });
  };
  take(scale, std::multiplies{});
  take(offset, std::plus{});
}

Encoding read_encoding(hid_t dataset, hid_t stored, std::vector<std::string>& ignored) {
  const auto type = number_type_of(stored);
  if (!type) return {};
  EncodingReader reader(dataset, *type, ignored);
  reader.read_missing();
  reader.read_valid_range();
  if (H5Tget_class(stored) != H5T_ENUM) reader.read_packing();
  return reader.encoding();
}

bool is_bare_dimension(hid_t dataset) {
  const auto name = find_attribute(dataset, "NAME");
  return name && name->text.starts_with("This is a netCDF dimension but not a netCDF variable");
}

}  // namespace mr::detail::h5
