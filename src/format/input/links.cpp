#include "format/input/links.hpp"

#include <algorithm>
#include <filesystem>
#include <numeric>
#include <set>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace mr::detail {
namespace {

int links_along(const std::string& path) {
  int links = 0;
  for (std::filesystem::path place = path; place.has_relative_path(); place = place.parent_path())
    links += std::filesystem::is_symlink(place) ? 1 : 0;
  return links;
}

}  // namespace

bool DirectoryVisits::enter(const std::string& path, const FileStatus& status, bool is_link) {
  if (std::ranges::count(ancestors_, status.identity) != 0) {
    refuse("the link " + quote(path) + " leads back to a directory above it");
  }
  // One that a link has reached first is visited again, so that its files get their own names.
  if (once_) {
    const auto [first, is_new] = first_paths_.try_emplace(status.identity, path);
    if (!is_new && (is_link || first->second == path)) return false;
  }
  ancestors_.push_back(status.identity);
  return true;
}

std::vector<bool> find_repeats(const std::vector<FileIdentity>& identities,
                               const std::function<std::string(std::size_t)>& path_of) {
  std::vector<std::size_t> order(identities.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t index) { return identities[index]; });
  // Only paths that share an inode are looked at again.
  std::set<std::pair<int, std::size_t>> candidates;
  for (std::size_t i = 1; i < order.size(); ++i) {
    if (identities[order[i - 1]] != identities[order[i]]) continue;
    for (const std::size_t index : {order[i - 1], order[i]})
      candidates.emplace(links_along(path_of(index)), index);
  }
  std::vector<bool> repeats(identities.size());
  std::set<std::string> seen;
  for (const auto& [links, index] : candidates) {
    const std::string path = path_of(index);
    repeats[index] = !seen.insert(file_system_of(path)->real_path(path)).second;
  }
  return repeats;
}

}  // namespace mr::detail
