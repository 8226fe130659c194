// What the dataset reader and writer share. The caller holds a Lock.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hdf5_io/handle.hpp"
#include "hdf5_io/tiling.hpp"
#include "mr/datasets.hpp"

namespace mr::detail::h5 {

// Properties to read the file at `path`, with no flock, which some parallel file systems refuse.
Handle file_access(const std::string& path = {});
// The same, and for a file format that does not change with HDF5's release.
Handle creation_access();
Handle open_file(const std::string& path);
// Of the file that holds an object.
std::string path_of(hid_t object);
Handle create_file(const std::string& path);

hid_t native_type(NumberType type);
// The least native type that holds the numbers of a stored type; empty if it has no numbers.
std::optional<NumberType> number_type_of(hid_t stored);
std::string member_name(hid_t compound, unsigned index);

std::vector<hsize_t> extent_of(hid_t space);
std::vector<hsize_t> shape_of(hid_t dataset);
Handle space_of(const Shape& shape);
// The dataspace of `shape`, with a box selected.
Handle select_box(const Shape& shape, const Box& box);
// The dataspace of `shape`, with `count` rows from `first` selected.
Handle select_rows(const std::vector<hsize_t>& shape, hsize_t first, hsize_t count);

}  // namespace mr::detail::h5
