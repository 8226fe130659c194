#include "format/input/glob.hpp"

#include <dirent.h>
#include <glob.h>
#include <sys/stat.h>

#include <algorithm>
#include <iterator>
#include <memory>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "format/input/links.hpp"

namespace mr::detail {
namespace {

// glob(3) reads directories through the functions below, so that it works on any file system.
struct GlobDirectory {
  std::vector<std::string> names;
  dirent entry{};
};
thread_local std::exception_ptr glob_failure;

// No exception may pass through the C library.
template <class Result>
Result for_glob(Result on_failure, const auto& call) {
  try {
    return call();
  } catch (const IoError& error) {
    errno = error.code();
  } catch (...) {
    glob_failure = std::current_exception();
  }
  return on_failure;
}

// glob(3) drops the slash of a root that has a scheme.
std::string with_root(const std::string& path) {
  return path == scheme_of(path + '/') ? path + '/' : path;
}

int glob_status(const char* path, struct stat* to) {
  return for_glob(-1, [&] {
    to->st_mode =
        status_of(with_root(path)).kind == FileStatus::Kind::directory ? S_IFDIR : S_IFREG;
    return 0;
  });
}

std::vector<std::string> match(const std::string& pattern) {
  // glob(3) would look for "store:/" in the current directory.
  if (pattern == std::string(scheme_of(pattern)) + '/') return {pattern};
  glob_t found{};
  found.gl_opendir = [](const char* path) {
    return for_glob<void*>(nullptr,
                           [&] { return new GlobDirectory{list_directory(with_root(path))}; });
  };
  found.gl_readdir = [](void* directory) -> dirent* {
    auto& [names, entry] = *static_cast<GlobDirectory*>(directory);
    if (names.empty()) return nullptr;
    entry = {.d_ino = 1};
    names.back().copy(entry.d_name, sizeof entry.d_name - 1);
    names.pop_back();
    return &entry;
  };
  found.gl_closedir = [](void* directory) { delete static_cast<GlobDirectory*>(directory); };
  found.gl_stat = glob_status;
  // A broken link matches, and is then refused by name.
  found.gl_lstat = [](const char* path, struct stat* to) {
    return lstat(path, to) == 0 ? 0 : glob_status(path, to);
  };
  const std::unique_ptr<glob_t, decltype(&globfree)> owner(&found, globfree);
  const auto stop = [](const char*, int code) { return code == ENOENT || code == ENOTDIR ? 0 : 1; };
  const int result =
      glob(pattern.c_str(), GLOB_NOSORT | GLOB_BRACE | GLOB_ALTDIRFUNC, stop, &found);
  if (glob_failure) std::rethrow_exception(std::exchange(glob_failure, nullptr));
  if (result == GLOB_NOMATCH) return {};
  if (result != 0) refuse("cannot read a directory that " + quote(pattern) + " leads through");
  return {found.gl_pathv, found.gl_pathv + found.gl_pathc};
}

std::string as_literal_pattern(std::string_view path) {
  std::string pattern;
  for (const char letter : path) {
    if (std::string_view("*?[]{}\\").find(letter) != std::string_view::npos) pattern += '\\';
    pattern += letter;
  }
  return pattern;
}

// Where the first ** is, if there is one. Any other use than as a whole name is refused, since some
// programs take it as * and others as recursive.
std::size_t find_double_star(const std::string& pattern) {
  int braces = 0;
  for (std::size_t at = 0; at < pattern.size(); at += pattern[at] == '\\' ? 2 : 1) {
    braces += pattern[at] == '{' ? 1 : pattern[at] == '}' ? -1 : 0;
    if (pattern.compare(at, 2, "**") != 0) continue;
    if (braces > 0 || (at > 0 && pattern[at - 1] != '/') ||
        (at + 2 < pattern.size() && pattern[at + 2] != '/')) {
      refuse("in " + quote(pattern) +
             ", ** must stand alone between slashes and outside braces, as in 'logs/**/*.txt'");
    }
    return at;
  }
  return std::string::npos;
}

// Directories are named with a slash at the end, and the current one by nothing.
void add_directories(const std::string& directory, const FileStatus& status, bool is_link,
                     const DirectoryFilter& enters, DirectoryVisits& visits,
                     std::vector<std::string>& found) {
  const std::string path = directory.empty() ? "."
                           : directory.size() > scheme_of(directory).size() + 1
                               ? directory.substr(0, directory.size() - 1)
                               : directory;
  if (!enters(path, status) || !visits.enter(path, status, is_link)) return;
  found.push_back(directory);
  for (const DirectoryEntry& entry : list_with_status(path)) {
    if (entry.name.starts_with('.')) continue;
    const auto below = entry.status ? entry.status : find_status(directory + entry.name);
    if (below && below->kind == FileStatus::Kind::directory)
      add_directories(directory + entry.name + '/', *below, entry.is_link, enters, visits, found);
  }
  visits.leave();
}

void add_matches(const std::string& pattern, const DirectoryFilter& enters,
                 std::vector<std::string>& paths) {
  const std::size_t stars = find_double_star(pattern);
  if (stars == std::string::npos) {
    std::ranges::move(match(pattern), std::back_inserter(paths));
    return;
  }
  // A directory that matches is walked, so ** at the end needs only the directory itself.
  const std::string start = pattern.substr(0, stars);
  const std::size_t rest = pattern.find_first_not_of('/', stars + 2);
  if (rest == std::string::npos) return add_matches(start.empty() ? "." : start, enters, paths);

  std::vector<std::string> directories;
  DirectoryVisits visits(true);
  for (const std::string& top : start.empty() ? std::vector<std::string>{""} : match(start)) {
    const FileStatus status = status_of(top.empty() ? "." : top);
    if (status.kind != FileStatus::Kind::directory) continue;
    add_directories(top.empty() || top.ends_with('/') ? top : top + '/', status, false, enters,
                    visits, directories);
  }
  for (const std::string& directory : directories)
    add_matches(as_literal_pattern(directory) + pattern.substr(rest), enters, paths);
}

}  // namespace

std::vector<std::string> expand_glob(const std::string& pattern, const DirectoryFilter& enters) {
  std::vector<std::string> paths;
  add_matches(pattern, enters, paths);
  if (paths.empty()) refuse("no file matches " + quote(pattern));
  std::sort(paths.begin(), paths.end());
  return paths;
}

}  // namespace mr::detail
