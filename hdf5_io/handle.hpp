// HDF5's C calls, checked, and its identifiers, owned.
#pragma once

#include <hdf5.h>

#include <mutex>
#include <stdexcept>
#include <string>
#include <utility>

namespace mr::detail::h5 {

class Failure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The innermost message of HDF5's error stack, which the next call to HDF5 clears.
std::string last_error();
// Throws it.
[[noreturn]] void fail();

template <class Result>
Result check(Result result) {
  if (result < 0) fail();
  return result;
}

// For HDF5's getters of names: get(to, size) returns the length that the name has.
template <class Get>
std::string text_from(Get get) {
  std::string text(static_cast<std::size_t>(check(get(nullptr, 0))), '\0');
  if (!text.empty()) check(get(text.data(), text.size() + 1));
  return text;
}

class Handle {
 public:
  explicit Handle(hid_t id) : id_(check(id)) {}
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  Handle& operator=(Handle&&) = delete;
  ~Handle() {
    if (id_ != H5I_INVALID_HID) H5Idec_ref(id_);
  }
  hid_t operator*() const { return id_; }
  // For what was written to, where closing may fail.
  void close() { check(H5Idec_ref(std::exchange(id_, H5I_INVALID_HID))); }

 private:
  hid_t id_;
};

// Held around every HDF5 call, since the library may not be built for threads. It also keeps HDF5
// from printing its errors, and then puts back the host program's choice.
class Lock {
 public:
  Lock();
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() { H5Eset_auto2(H5E_DEFAULT, handler_, data_); }

 private:
  std::lock_guard<std::mutex> held_;
  H5E_auto2_t handler_ = nullptr;
  void* data_ = nullptr;
};

}  // namespace mr::detail::h5
