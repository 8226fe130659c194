#include "table/master/file_collector.hpp"

#include "base/clock.hpp"

namespace mr::detail::tables {

FileCollector::FileCollector(Directory directory, const Catalog& catalog, double grace)
    : directory_(std::move(directory)), catalog_(catalog), grace_(grace) {
  for (const auto& [key, tablet] : catalog.tablets) count(tablet, 1);
  for (const auto& [key, job] : catalog.jobs) count(job, 1);
}

void FileCollector::count(const std::string& file, int change) {
  if ((users_[file] += change) > 0) return;
  users_.erase(file);
  unused_.emplace_back(steady_seconds(), file);
}

void FileCollector::count(const TabletState& tablet, int change) {
  for (const Sstable& sstable : tablet.sstables) count(sstable.file, change);
}

void FileCollector::count(const TableJob& job, int change) {
  for (const std::string& file : job.files) count(file, change);
}

void FileCollector::note(const Edit& edit) {
  // New users first, so that no count passes through 0.
  const auto each_new = [&](const auto& changes) {
    for (const auto& [key, value] : changes) value ? count(*value, 1) : void();
  };
  const auto each_old = [](const auto& changes, const auto& before, const auto& visit) {
    for (const auto& [key, value] : changes) {
      if (const auto old = before.find(key); old != before.end()) visit(old->second, value);
    }
  };
  each_new(edit.tablets);
  each_new(edit.jobs);
  each_old(edit.tablets, catalog_.tablets, [&](const TabletState& old, auto&) { count(old, -1); });
  each_old(edit.jobs, catalog_.jobs, [&](const TableJob& old, const std::optional<TableJob>& now) {
    count(old, -1);
    if (now && now->number == old.number) return;
    unused_paths_.push_back(directory_.job(old.number));
    // It may have moved parts in, and never loaded them.
    const std::string parts = load_directory(old.number);
    for (const std::string& name :
         old.loaded ? std::vector<std::string>{} : list_if_there(directory_.data(parts)))
      unused_.emplace_back(0, join(parts, name));
  });
  each_old(edit.servers, catalog_.servers,
           [&](const ServerState& old, const std::optional<ServerState>& now) {
             for (const std::string& log : old.logs) {
               if (!now || std::ranges::count(now->logs, log) == 0)
                 unused_paths_.push_back(directory_.log(log));
             }
           });
}

void FileCollector::collect(bool all) {
  std::vector<std::string> files;
  for (; !unused_.empty() && (all || steady_seconds() - unused_.front().first > grace_);
       unused_.pop_front())
    files.push_back(std::move(unused_.front().second));
  if (files.empty() && unused_paths_.empty()) return;
  thread_.run([this, files = std::move(files), paths = std::exchange(unused_paths_, {})] {
    for (const std::string& path : paths) remove_tree(path);
    for_each_in_parallel(files.size(),
                         [&](std::size_t index) { directory_.remove_data(files[index]); });
  });
}

void FileCollector::sweep() {
  std::set<std::uint64_t> at_work;
  std::set<std::string> jobs;
  for (const auto& [server, state] : catalog_.servers) at_work.insert(server);
  for (const auto& [key, job] : catalog_.jobs) {
    jobs.insert(directory_.job(job.number));
    if (!job.loaded) at_work.insert(job.number);
  }
  for (const std::string& directory : list_if_there(directory_.data())) {
    for (const std::string& name : list_if_there(directory_.data(directory))) {
      const std::string file = join(directory, name);
      if (name.ends_with(".sst") && !users_.contains(file) && !at_work.contains(maker_of(file)))
        unused_.emplace_back(steady_seconds(), file);
    }
  }
  for (const std::string& name : list_if_there(directory_.log())) {
    if (!at_work.contains(maker_of(name))) unused_paths_.push_back(directory_.log(name));
  }
  const std::string all_jobs = parent_of(directory_.job(0));
  for (const std::string& name : list_if_there(all_jobs)) {
    if (!jobs.contains(join(all_jobs, name))) unused_paths_.push_back(join(all_jobs, name));
  }
}

}  // namespace mr::detail::tables
