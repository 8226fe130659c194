#include "hdf5_io/image.hpp"

#include <list>
#include <type_traits>

#include "base/buffer.hpp"
#include "base/host/machine.hpp"
#include "hdf5_io/files.hpp"

namespace mr::detail::h5 {
namespace {

Handle open_in_memory(std::string_view bytes) {
  const Handle access = bytes.empty() ? creation_access() : file_access();
  check(H5Pset_fapl_core(*access, 256 * KiB, false));
  // HDF5 still looks for a file of this name; nothing can be below /dev/null.
  const std::string name = "/dev/null/" + std::to_string(random_number());
  if (bytes.empty()) return Handle(H5Fcreate(name.c_str(), H5F_ACC_EXCL, H5P_DEFAULT, *access));
  check(H5Pset_file_image(*access, const_cast<char*>(bytes.data()), bytes.size()));
  return Handle(H5Fopen(name.c_str(), H5F_ACC_RDONLY, *access));
}

template <class T>
Handle type_of() {
  if constexpr (std::is_same_v<T, std::string>) {
    Handle type(H5Tcopy(H5T_C_S1));
    check(H5Tset_size(*type, H5T_VARIABLE));
    check(H5Tset_cset(*type, H5T_CSET_UTF8));
    return type;
  } else if constexpr (std::is_same_v<T, Blob>) {
    return Handle(H5Tvlen_create(H5T_NATIVE_UINT8));
  } else {
    return Handle(H5Tcopy(std::is_signed_v<T> ? H5T_NATIVE_INT64
                          : sizeof(T) == 8    ? H5T_NATIVE_UINT64
                          : sizeof(T) == 4    ? H5T_NATIVE_UINT32
                                              : H5T_NATIVE_UINT8));
  }
}

const char* to_raw(const std::string& text) { return text.c_str(); }
hvl_t to_raw(const Blob& blob) { return {blob.bytes.size(), const_cast<char*>(blob.bytes.data())}; }
std::string from_raw(const char* text) { return text == nullptr ? "" : text; }
Blob from_raw(const hvl_t& raw) {
  return {std::string(std::string_view(static_cast<const char*>(raw.p), raw.len))};
}

// Items of variable length are read into `storage`, which then frees them in any HDF5 version.
Handle reading_into(std::list<std::string>& storage) {
  Handle transfer(H5Pcreate(H5P_DATASET_XFER));
  const auto allocate = [](std::size_t size, void* list) -> void* {
    return static_cast<std::list<std::string>*>(list)->emplace_back(size, '\0').data();
  };
  check(H5Pset_vlen_mem_manager(
      *transfer, allocate, &storage, [](void*, void*) {}, nullptr));
  return transfer;
}

}  // namespace

Image::Image() : file_(open_in_memory({})) {}
Image::Image(std::string_view bytes) : file_(open_in_memory(bytes)) {}

std::string Image::bytes(std::size_t room) const {
  check(H5Fflush(*file_, H5F_SCOPE_LOCAL));
  std::string image(room + static_cast<std::size_t>(check(H5Fget_file_image(*file_, nullptr, 0))),
                    '\0');
  check(H5Fget_file_image(*file_, image.data() + room, image.size() - room));
  return image;
}

void Image::write_raw(const std::string& path, hid_t type, std::size_t count, const void* items) {
  const hsize_t size = count;
  const Handle space(H5Screate_simple(1, &size, nullptr));
  const Handle links(H5Pcreate(H5P_LINK_CREATE));
  check(H5Pset_create_intermediate_group(*links, 1));
  // No times are stored, so that the same state gives the same bytes.
  const Handle creation(H5Pcreate(H5P_DATASET_CREATE));
  check(H5Pset_obj_track_times(*creation, false));
  const Handle dataset(
      H5Dcreate2(*file_, path.c_str(), type, *space, *links, *creation, H5P_DEFAULT));
  if (count > 0) check(H5Dwrite(*dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, items));
}

template <class T>
void Image::write(const std::string& path, const std::vector<T>& items) {
  if constexpr (std::is_integral_v<T>) {
    write_raw(path, *type_of<T>(), items.size(), items.data());
  } else {
    std::vector<decltype(to_raw(items[0]))> raw;
    raw.reserve(items.size());
    for (const T& item : items) raw.push_back(to_raw(item));
    write_raw(path, *type_of<T>(), raw.size(), raw.data());
  }
}

template <class T>
std::vector<T> Image::read(const std::string& path) const {
  const Handle dataset(H5Dopen2(*file_, path.c_str(), H5P_DEFAULT));
  const Handle space(H5Dget_space(*dataset));
  std::vector<T> items(static_cast<std::size_t>(check(H5Sget_simple_extent_npoints(*space))));
  if (items.empty()) return items;
  if constexpr (std::is_integral_v<T>) {
    check(H5Dread(*dataset, *type_of<T>(), H5S_ALL, H5S_ALL, H5P_DEFAULT, items.data()));
  } else {
    std::list<std::string> storage;
    std::vector<decltype(to_raw(items[0]))> raw(items.size());
    check(H5Dread(*dataset, *type_of<T>(), H5S_ALL, H5S_ALL, *reading_into(storage), raw.data()));
    for (std::size_t i = 0; i < raw.size(); ++i) items[i] = from_raw(raw[i]);
  }
  return items;
}

#define MR_DATASET_OF(T)                                                 \
  template void Image::write(const std::string&, const std::vector<T>&); \
  template std::vector<T> Image::read(const std::string&) const;
MR_DATASET_OF(std::uint8_t)
MR_DATASET_OF(std::uint32_t)
MR_DATASET_OF(std::uint64_t)
MR_DATASET_OF(std::int64_t)
MR_DATASET_OF(std::string)
MR_DATASET_OF(Blob)

}  // namespace mr::detail::h5
