#include "base/fs/volume.hpp"

#include <pthread.h>

#include <mutex>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace mr::detail {
namespace {

constexpr std::size_t longest_path = 4096;

std::mutex mount_mutex;
std::shared_ptr<Volume> mounted;

}  // namespace

std::string store_path(std::string_view text) {
  if (text.size() > longest_path) refuse("a path in the store can have at most 4,096 bytes");
  std::string path;
  for (auto rest = text.substr(in_store(text) ? store_prefix.size() : 0); !rest.empty();) {
    const std::string_view name = rest.substr(0, rest.find('/'));
    if (name == ".." || name.find('\0') != std::string_view::npos) {
      refuse("a path in the store cannot hold .. or a NUL, as " + quote(text) + " does");
    }
    if (!name.empty() && name != ".") path.append("/").append(name);
    rest.remove_prefix(std::min(name.size() + 1, rest.size()));
  }
  return path;
}

std::string store_name(std::string_view path) {
  return std::string(store_prefix).append(path.empty() ? "/" : path);
}

std::string lost_files_message(const std::vector<std::string>& names) {
  constexpr std::size_t most_named = 20;
  std::string list;
  for (std::size_t i = 0; i < std::min(names.size(), most_named); ++i)
    list += (i == 0 ? "" : ", ") + quote(names[i]);
  if (names.size() > most_named)
    list += " and " + std::to_string(names.size() - most_named) + " more";
  return "no node of this launch has a good replica of some chunk of " + list +
         "; launch on the nodes that hold the store, or put the data in again";
}

void refuse_unmounted(std::string_view path) {
  refuse(quote(path) + " is in a store; name the store with --store");
}

void mount_volume(std::shared_ptr<Volume> volume) {
  // A forked task must not find the mutex held by a thread that it lacks.
  [[maybe_unused]] static const int registered = pthread_atfork(
      [] { mount_mutex.lock(); }, [] { mount_mutex.unlock(); }, [] { mount_mutex.unlock(); });
  const std::lock_guard lock(mount_mutex);
  mounted.swap(volume);
}

std::shared_ptr<Volume> mounted_volume() {
  const std::lock_guard lock(mount_mutex);
  return mounted;
}

std::shared_ptr<Volume> volume_for(std::string_view path) {
  auto volume = mounted_volume();
  if (!volume) refuse_unmounted(path);
  return volume;
}

ReadTally& read_tally() {
  thread_local ReadTally tally;
  return tally;
}

}  // namespace mr::detail
