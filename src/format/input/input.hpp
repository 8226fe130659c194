#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/fs/file.hpp"
#include "base/wire.hpp"
#include "mr/reader.hpp"

namespace mr::detail {

// Of the file that holds it. A job is not told the directory, which differs in each run.
inline constexpr std::string_view standard_input_name = "(standard input)";

struct InputFile {
  std::string path;  // as the user named it
  std::uint64_t size = 0;
  std::int64_t modified_ns = 0;
  std::string selector;         // as in path:/selector
  std::uint32_t input = 0;      // which of the job's inputs it belongs to
  std::uint64_t length = 0;     // what its reader measured, if anything
  bool raw = false;             // its bytes are taken as they are
  std::int64_t changed_ns = 0;  // its status-change time; 0 if that is not watched
  // Between its reader's check and make_splits(), if the reader plans them.
  std::shared_ptr<const std::vector<Split>> splits;

  // What splits divide.
  std::uint64_t extent() const { return length != 0 ? length : size; }
  FileStatus expected() const { return {.size = size, .modified_ns = modified_ns}; }
  bool matches(const FileStatus& status) const {
    return status.size == size && status.modified_ns == modified_ns;
  }
  bool operator==(const InputFile& other) const {
    return path == other.path && size == other.size && modified_ns == other.modified_ns &&
           selector == other.selector && input == other.input && raw == other.raw;
  }

  MR_FIELDS(path, size, modified_ns, selector, input, length, raw, changed_ns)
};

// --include and --exclude: patterns for a name, or with a slash for the end of a path.
struct NameFilter {
  std::vector<std::string> include;
  std::vector<std::string> exclude;

  bool admits(const std::string& path, bool is_directory) const;
};

struct InputListing {
  std::vector<InputFile> files;
  std::uint64_t skipped = 0;
  std::uint64_t filtered = 0;
};

// Expands files, directories and globs, in order. Refuses what cannot be read, what is an
// unfinished job's output, and what lies in `output`.
InputListing list_inputs(const std::vector<std::string>& patterns, const std::string& output,
                         bool skip_underscores = false, const NameFilter& filter = {});

// The file, or all below the directory, hidden names included.
std::vector<InputFile> list_all_files(const std::string& path);

// The paths in a file, one on each line, or ended by NULs.
std::vector<std::string> read_path_list(const std::string& path);

// Throws Fatal if it has gone.
std::unique_ptr<OpenFile> open_input(const InputFile& input);
std::optional<Placement> placement_of(const InputFile& input, std::uint64_t offset);

[[noreturn]] void fail_changed_input(const std::string& path);

}  // namespace mr::detail
