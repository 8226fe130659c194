#pragma once

#include <memory>
#include <string>
#include <vector>

#include "mr/reader.hpp"

namespace mr {
namespace detail {

// The records of some files, directories and globs.
class RecordStream {
 public:
  RecordStream(std::unique_ptr<AnyReader> reader, const std::vector<std::string>& inputs);
  ~RecordStream();

  // It lasts until the next call. Null at the end.
  const void* next();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace detail

// Calls visit(record) for each record of the files, directories and globs, on this thread. This is
// how a task's setup() loads side data.
template <class Reader, class Visit>
void read_all(const Reader& reader, const std::vector<std::string>& inputs, Visit visit) {
  detail::RecordStream records(std::make_unique<Reader>(reader), inputs);
  while (const void* record = records.next())
    visit(*static_cast<const typename Reader::Record*>(record));
}

}  // namespace mr
