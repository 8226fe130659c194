#include "hdf5_io/file_driver.hpp"

#include <algorithm>
#include <filesystem>

#include "base/errors.hpp"
#include "base/fs/file_system.hpp"

namespace mr::detail::h5 {
namespace {

struct DriverFile : H5FD_t {
  std::unique_ptr<OpenFile> file;
  haddr_t size = 0;
  haddr_t allocated = 0;
};

// Puts an exception on HDF5's error stack, since none may pass through the library.
herr_t reported(const auto& call) {
  try {
    call();
    return 0;
  } catch (...) {
    H5Epush2(H5E_DEFAULT, __FILE__, "driver", __LINE__, H5E_ERR_CLS, H5E_VFL, H5E_READERROR, "%s",
             current_exception_message().c_str());
    return -1;
  }
}

H5FD_class_t describe_driver() {
  H5FD_class_t driver{};
#ifdef H5FD_CLASS_VERSION
  driver.version = H5FD_CLASS_VERSION;
  driver.value = 511;  // those from 256 to 511 are free for any program to use
#endif
  driver.name = "mrapp";
  driver.maxaddr = INT64_MAX;
  driver.fc_degree = H5F_CLOSE_WEAK;
  driver.open = [](const char* name, unsigned, hid_t, haddr_t) {
    H5FD_t* opened = nullptr;
    reported([&] {
      const std::string path = path_named(name);
      auto file = file_system_of(path)->open(path, nullptr);
      const haddr_t size = file->status().size;
      opened = new DriverFile{{}, std::move(file), size};
    });
    return opened;
  };
  driver.close = [](H5FD_t* file) {
    return reported([&] { delete static_cast<DriverFile*>(file); });
  };
  driver.get_eof = [](const H5FD_t* file, H5FD_mem_t) {
    return static_cast<const DriverFile*>(file)->size;
  };
  driver.get_eoa = [](const H5FD_t* file, H5FD_mem_t) {
    return static_cast<const DriverFile*>(file)->allocated;
  };
  driver.set_eoa = [](H5FD_t* file, H5FD_mem_t, haddr_t end) {
    static_cast<DriverFile*>(file)->allocated = end;
    return 0;
  };
  driver.read = [](H5FD_t* file, H5FD_mem_t, hid_t, haddr_t offset, std::size_t size,
                   void* buffer) {
    return reported([&] {
      char* const to = static_cast<char*>(buffer);
      std::fill(to + static_cast<DriverFile*>(file)->file->read_at(offset, to, size), to + size, 0);
    });
  };
  driver.write = [](H5FD_t*, H5FD_mem_t, hid_t, haddr_t, std::size_t, const void*) { return -1; };
  return driver;
}

}  // namespace

std::string name_for(const std::string& path) {
  return scheme_of(path).empty() ? path : '/' + path;
}

std::string path_named(const std::string& name) {
  const std::string path = name.substr(name.starts_with('/') ? 1 : 0);
  // With no links there, .. can be resolved from the path alone.
  return scheme_of(path).empty() ? name : std::filesystem::path(path).lexically_normal().string();
}

hid_t file_system_driver() {
  static const H5FD_class_t description = describe_driver();
  static hid_t driver = H5I_INVALID_HID;
  // The host program may have closed HDF5 since.
  if (H5Iget_type(driver) != H5I_VFL) driver = check(H5FDregister(&description));
  return driver;
}

}  // namespace mr::detail::h5
