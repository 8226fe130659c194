// The layouts of Arrow's C data and stream interfaces, which are frozen.
#pragma once

#include <cstdint>

namespace mr::python::arrow {

struct Schema {
  const char* format;
  const char* name;
  const char* metadata;
  std::int64_t flags;
  std::int64_t child_count;
  Schema** children;
  Schema* dictionary;
  void (*release)(Schema*);
  void* producers_own;
};

struct Array {
  std::int64_t length;
  std::int64_t null_count;  // -1 if it is not known
  std::int64_t offset;
  std::int64_t buffer_count;
  std::int64_t child_count;
  const void** buffers;
  Array** children;
  Array* dictionary;
  void (*release)(Array*);
  void* producers_own;
};

// Both calls return 0 or an errno. At the end, next() gives an array with no release().
struct Stream {
  int (*schema)(Stream*, Schema*);
  int (*next)(Stream*, Array*);
  const char* (*last_error)(Stream*);
  void (*release)(Stream*);
  void* producers_own;
};

template <class T>
struct Owned : T {
  Owned() : T{} {}
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() { reset(); }

  void reset() {
    if (this->release != nullptr) this->release(this);
    static_cast<T&>(*this) = {};
  }
  // The interface moves a struct by copying it, and marking the original as released.
  void take(T& other) {
    reset();
    static_cast<T&>(*this) = other;
    other.release = nullptr;
  }
};

}  // namespace mr::python::arrow
