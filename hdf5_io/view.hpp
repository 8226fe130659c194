#pragma once

#include <list>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "hdf5_io/dataset.hpp"

namespace mr::detail::h5 {

// A view's source cannot be used. The message names it.
class SourceFailure : public Failure {
 public:
  using Failure::Failure;
};

// A virtual dataset, read from its sources. HDF5 would do that itself, but it keeps every source
// open, and gives fill values for one that it cannot open. The caller holds a Lock.
class View {
 public:
  // For the chunks of all open sources, unless one chunk is more.
  static constexpr std::uint64_t cache_limit = 32 * MiB;

  // `path` is the file that holds it.
  View(hid_t creation, std::string path, unsigned depth);

  const Shape& shape() const { return shape_; }
  // The chunk of the first source, along the axes of the view.
  Shape chunk();
  // That of the first source. From now on, a source with another is a conflict.
  Encoding adopt_encoding(hid_t type);
  const std::string& encoding_conflict() const { return conflict_; }

  void add_files(std::set<std::string>& files);
  void read(hid_t type, hid_t memory_space, hid_t file_space, void* to);

 private:
  struct SourceName {
    std::string file;
    std::string dataset;
    bool operator==(const SourceName&) const = default;
  };
  struct Mapping {
    SourceName source;
    Handle from;  // a selection in the source
    Handle to;    // and one in the view
    Box bounds;   // of `to`
  };
  struct OpenSource {
    SourceName name;
    std::unique_ptr<Dataset> dataset;
  };

  void add(SourceName source, Handle from, Handle to);
  bool is_there(const SourceName& source) const;
  std::optional<std::string> find_file(const std::string& name) const;
  [[noreturn]] void fail_on(const SourceName& source, const std::string& why) const;
  Dataset& open(const SourceName& source);
  Handle selection_in(const Dataset& source, const Mapping& mapping) const;
  void compare_encoding(const Dataset& source, const Mapping& mapping);

  std::string path_;
  unsigned depth_;
  Shape shape_;
  Handle creation_;
  std::vector<Mapping> mappings_;
  std::list<OpenSource> open_;  // the last used first
  std::optional<Encoding> adopted_;
  std::string conflict_;
};

}  // namespace mr::detail::h5
