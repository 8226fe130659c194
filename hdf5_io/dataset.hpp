#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "hdf5_io/handle.hpp"
#include "hdf5_io/netcdf.hpp"
#include "hdf5_io/tiling.hpp"

namespace mr::detail::h5 {

class View;

// A dataset that is open for reading. Where HDF5 would give fill values for data that it cannot
// find, this throws Failure. The caller holds a Lock, also to destroy it.
class Dataset {
 public:
  // `depth` is the number of virtual datasets that it is read through.
  Dataset(hid_t file, const std::string& name, unsigned depth = 0);
  ~Dataset();

  hid_t type() const { return *type_; }
  const Shape& shape() const { return shape_; }
  // What is decompressed as one: all ones if nothing is.
  const Shape& chunk() const { return chunk_; }
  std::uint64_t cache_bytes() const { return cache_bytes_; }
  bool is_virtual() const { return view_ != nullptr; }

  // A view that has none of its own has that of its first source.
  const Encoding& encoding() const { return encoding_; }
  // Why that is wrong for a source that has been read, or empty.
  std::string encoding_conflict() const;
  const std::vector<std::string>& ignored_attributes() const { return ignored_attributes_; }

  // Adds every file that holds a part of it or a link to it, opening each source to be sure.
  void add_files(std::set<std::string>& files);
  // As H5Dread.
  void read(hid_t type, hid_t memory_space, hid_t file_space, void* to);

 private:
  Handle open(hid_t file, const std::string& name);
  void add_external_storage(hid_t dataset, hid_t creation);

  std::set<std::string> files_;  // all but a view's sources
  std::uint64_t cache_bytes_ = MiB;
  std::optional<Handle> handle_;  // empty for a view
  Handle type_;
  Shape shape_;
  Shape chunk_;
  Encoding encoding_;
  std::vector<std::string> ignored_attributes_;
  std::unique_ptr<View> view_;
};

// For a message: "it has '/a', '/b'".
std::string list_datasets(hid_t file);

}  // namespace mr::detail::h5
