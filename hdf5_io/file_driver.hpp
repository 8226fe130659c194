// How HDF5 reads a file that the operating system cannot open. The caller holds a Lock.
#pragma once

#include "hdf5_io/handle.hpp"

namespace mr::detail::h5 {

// The name by which HDF5 knows a path, and back. A path with a scheme gets a slash before it, or
// else HDF5 would look for the files that it links to below the working directory.
std::string name_for(const std::string& path);
std::string path_named(const std::string& name);

// A virtual file driver that reads through FileSystem, and cannot write.
hid_t file_system_driver();

}  // namespace mr::detail::h5
