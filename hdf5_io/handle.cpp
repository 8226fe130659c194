#include "hdf5_io/handle.hpp"

#include <pthread.h>

namespace mr::detail::h5 {

namespace {

std::mutex& library_mutex() {
  static std::mutex mutex;
  // A forked task must not find the mutex held by a thread that it lacks.
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
  return mutex;
}

}  // namespace

Lock::Lock() : held_(library_mutex()) {
  H5Eget_auto2(H5E_DEFAULT, &handler_, &data_);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

std::string last_error() {
  std::string message = "an unknown error";
  const auto keep = [](unsigned /*depth*/, const H5E_error2_t* error, void* text) -> herr_t {
    if (error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_DOWNWARD, keep, &message);
  return "HDF5: " + message;
}

void fail() { throw Failure(last_error()); }

}  // namespace mr::detail::h5
