// Linked with the objects of mrapp, it gives the shipped jobs the events and faults of `trouble`.
#include "programs/trouble.hpp"

namespace {

[[maybe_unused]] const bool hooked = [] {
  trouble::install_file_faults();
  trouble::event("start");
  return true;
}();

}  // namespace

// For trouble.py, which loads this as a library.
extern "C" void trouble_event(const char* what) { trouble::event(what); }
