#include "hdf5_io/files.hpp"

#include <algorithm>
#include <bit>
#include <memory>

#include "base/fs/file_system.hpp"
#include "hdf5_io/file_driver.hpp"
#include "mr/files.hpp"

namespace mr::detail::h5 {
namespace {

// For the older formats that are taken for HDF5.
std::string conversion_advice(const std::string& path) {
  std::string magic;
  try {
    magic = RandomAccessFile(path).read(0, 4);
  } catch (const std::runtime_error&) {
    return {};  // HDF5's own message says why
  }
  if (magic == "CDF\1" || magic == "CDF\2" || magic == "CDF\5") {
    return "it is a classic netCDF-3 file, which is not HDF5; convert it with `nccopy -k nc4 OLD "
           "NEW`";
  }
  if (magic == "\16\3\23\1") return "it is an HDF4 file; convert it with `h4toh5 OLD NEW`";
  return {};
}

}  // namespace

Handle file_access(const std::string& path) {
  Handle access(H5Pcreate(H5P_FILE_ACCESS));
  if (!scheme_of(path).empty()) check(H5Pset_driver(*access, file_system_driver(), nullptr));
    // This call came with 1.10.7, but in the next series only with 1.12.1.
#if H5_VERSION_GE(1, 12, 1) || H5_VERS_MINOR == 10
  check(H5Pset_file_locking(*access, false, true));
#endif
  return access;
}

Handle creation_access() {
  Handle access = file_access();
  // From HDF5 2.0 the default is a later format, in which a group may hold the time it was made.
  check(H5Pset_libver_bounds(*access, H5F_LIBVER_EARLIEST, H5F_LIBVER_V110));
  return access;
}

Handle open_file(const std::string& path) {
  const Handle access = file_access(path);
  const hid_t file = H5Fopen(name_for(path).c_str(), H5F_ACC_RDONLY, *access);
  if (file >= 0) return Handle(file);
  const std::string advice = conversion_advice(path);
  throw Failure(advice.empty() ? last_error() : advice);
}

std::string path_of(hid_t object) {
  return path_named(
      text_from([&](char* to, std::size_t size) { return H5Fget_name(object, to, size); }));
}

Handle create_file(const std::string& path) {
  const Handle creation(H5Pcreate(H5P_FILE_CREATE));
  check(H5Pset_obj_track_times(*creation, false));
  return Handle(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, *creation, *creation_access()));
}

hid_t native_type(NumberType type) {
  if (type.is_float) {
    return type.size == 4   ? H5T_NATIVE_FLOAT
           : type.size == 8 ? H5T_NATIVE_DOUBLE
                            : H5T_NATIVE_LDOUBLE;
  }
  const std::array signed_types{H5T_NATIVE_INT8, H5T_NATIVE_INT16, H5T_NATIVE_INT32,
                                H5T_NATIVE_INT64};
  const std::array unsigned_types{H5T_NATIVE_UINT8, H5T_NATIVE_UINT16, H5T_NATIVE_UINT32,
                                  H5T_NATIVE_UINT64};
  return (type.is_signed ? signed_types : unsigned_types).at(std::bit_width(type.size) - 1);
}

std::optional<NumberType> number_type_of(hid_t stored) {
  const H5T_class_t kind = H5Tget_class(stored);
  const std::size_t size = std::bit_ceil(H5Tget_size(stored));
  if (kind == H5T_ENUM) return number_type_of(*Handle(H5Tget_super(stored)));
  if (kind == H5T_FLOAT)
    return NumberType{true, true, std::clamp(size, sizeof(float), sizeof(long double))};
  if (kind != H5T_INTEGER) return std::nullopt;
  return NumberType{false, H5Tget_sign(stored) != H5T_SGN_NONE, std::min<std::size_t>(size, 8)};
}

std::string member_name(hid_t compound, unsigned index) {
  const std::unique_ptr<char, decltype(&H5free_memory)> name(H5Tget_member_name(compound, index),
                                                             H5free_memory);
  if (!name) fail();
  return name.get();
}

std::vector<hsize_t> extent_of(hid_t space) {
  std::vector<hsize_t> shape(static_cast<std::size_t>(check(H5Sget_simple_extent_ndims(space))));
  check(H5Sget_simple_extent_dims(space, shape.data(), nullptr));
  return shape;
}

std::vector<hsize_t> shape_of(hid_t dataset) { return extent_of(*Handle(H5Dget_space(dataset))); }

Handle space_of(const Shape& shape) {
  const std::vector<hsize_t> sizes(shape.begin(), shape.end());
  return Handle(H5Screate_simple(static_cast<int>(sizes.size()), sizes.data(), nullptr));
}

Handle select_box(const Shape& shape, const Box& box) {
  Handle space = space_of(shape);
  const std::vector<hsize_t> start(box.origin.begin(), box.origin.end());
  const std::vector<hsize_t> count(box.extent.begin(), box.extent.end());
  check(H5Sselect_hyperslab(*space, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr));
  return space;
}

Handle select_rows(const std::vector<hsize_t>& shape, hsize_t first, hsize_t count) {
  const Shape whole(shape.begin(), shape.end());
  Box rows{Shape(whole.size()), whole};
  rows.origin[0] = first;
  rows.extent[0] = count;
  return select_box(whole, rows);
}

}  // namespace mr::detail::h5
