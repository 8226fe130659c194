#include "output/metadata_directory.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace mr::detail {
namespace {

constexpr const char* record_name = "files";

// Release 0.1.0 left these open to other users. Another's are not ours to change.
void make_records_private(const std::string& checkpoint) {
  namespace fs = std::filesystem;
  for (const auto& name : list_directory(checkpoint)) {
    if (name != "job.h5" && !name.starts_with("state-") && !name.starts_with("stages-")) continue;
    std::error_code ignored;
    fs::permissions(join(checkpoint, name), fs::perms::group_all | fs::perms::others_all,
                    fs::perm_options::remove | fs::perm_options::nofollow, ignored);
  }
}

}  // namespace

std::string MetadataDirectory::foreign_name() const {
  constexpr std::array prefixes{"state-",  "launch-",  "maps-", "spill-",
                                "stages-", "carry-on", ".nfs"};
  for (const auto& name : list_if_there(checkpoint())) {
    if (name == record_name || name == status_name || name == "job.h5") continue;
    if (std::ranges::none_of(prefixes, [&](auto prefix) { return name.starts_with(prefix); }))
      return join(checkpoint_name, name);
  }
  return {};
}

std::set<std::string> MetadataDirectory::recorded_names() const {
  std::set<std::string> names;
  std::istringstream record(read_file_if_there(join(checkpoint(), record_name)));
  for (std::string name; std::getline(record, name);) names.insert(name);
  return names;
}

void MetadataDirectory::claim(const std::string& token, double quiet_seconds,
                              const std::string& output) {
  const bool is_new = !exists(path_);
  make_directories(path_);
  path_ = std::filesystem::canonical(path_);
  try {
    if (is_new) sync_directory(parent_of(path_));
  } catch (const IoError& error) {
    if (error.code() != EACCES) throw;  // one may write a directory that one cannot read
  }
  make_directory(checkpoint());
  lease_ = std::make_unique<Lease>(checkpoint(), token, quiet_seconds,
                                   "another job is running on " + quote(output),
                                   "wait for it, or choose another -o");
  make_records_private(checkpoint());
}

void MetadataDirectory::record_names(const std::vector<std::string>& names) {
  if (taken_over()) throw IoError("write", launch_directory(), ENOENT);
  const bool is_new = !exists(join(checkpoint(), record_name));
  File record = File::append(join(checkpoint(), record_name));
  // The first line break ends any line that a kill cut short.
  record.write(fmt::format("\n{}\n", fmt::join(names, "\n")));
  record.sync();
  record.close();
  if (is_new) sync_directory(checkpoint());
}

// The mode is in the name, since a file that a failed call left behind would keep its own.
void MetadataDirectory::put(const std::string& path, std::string_view bytes, mode_t mode) {
  replace_file(path, join(launch_directory(), fmt::format("next-{:o}", mode)), bytes, mode);
}

void MetadataDirectory::discard(const std::string& path) {
  if (!exists(path)) return;
  // After the commit there is no launch directory, and only files in the store are left to go.
  const std::string trash =
      lease_ ? join(launch_directory(), fmt::format("old-{}", ++discards_)) : "";
  file_system_of(path)->discard(path, trash);
}

}  // namespace mr::detail
