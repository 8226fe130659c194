// The verbs that need no node.
#include <fmt/chrono.h>
#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "cli/fs/verbs.hpp"
#include "store/master/inventory.hpp"
#include "store/master/journal.hpp"

namespace mr::detail::fs {
namespace {

using namespace chunks;

Catalog peek(const FsCommand& command) {
  Metadata metadata = peek_at_metadata(command.store);
  for (const std::string& notice : metadata.notices) print_lines("fs " + command.verb, notice);
  return std::move(metadata.catalog);
}

// All of it happens, or none.
void change(const FsCommand& command, const std::function<void(Journal&)>& apply) {
  Journal journal(command.store, 10, false);
  for (const std::string& notice : journal.notices()) print_lines("fs " + command.verb, notice);
  journal.begin(0);
  apply(journal);
  journal.flush();
}

std::string time_text(std::int64_t ns) {
  return fmt::format("{:%FT%TZ}", fmt::gmtime(ns / 1'000'000'000));
}

// Counts the files that lack replicas.
class Shortfall {
 public:
  void add(unsigned found, unsigned wanted) {
    if (found < wanted) ++(found == 0 ? lost_ : endangered_);
  }
  // Empty if there are none.
  std::string text() const {
    std::string text;
    if (endangered_ > 0) {
      text += "short of replicas: " + counted(endangered_, "file") +
              "; run mrapp fs check on enough nodes\n";
    }
    if (lost_ > 0) text += "lost: " + counted(lost_, "file") + ", with no replica of some chunk\n";
    return text;
  }

 private:
  std::int64_t endangered_ = 0;
  std::int64_t lost_ = 0;
};

void show_nodes(const Inventory& inventory) {
  constexpr std::string_view row = "{:<24}{:>12}{:>14}{:>14}  {}{}\n";
  fmt::print("\nAs the launches left them:\n");
  fmt::print(row, "node", "replicas", "used", "free", "seen", "");
  for (const Inventory::Node& node : inventory.nodes) {
    fmt::print(row, escape_controls(node.names.at(0)), format_count(std::ssize(node.replicas)),
               format_bytes(node.used), format_bytes(node.free), time_text(node.seen_ns),
               node.reached ? "" : ", not reached since");
  }
}

}  // namespace

void init(const FsCommand& command) {
  if (!command.chunk_directory.starts_with('/'))
    refuse("--chunks needs an absolute path, such as /local/$USER");
  Config config{.chunk_directory = command.chunk_directory};
  if (command.chunk_size != 0)
    config.chunk_size =
        static_cast<std::uint32_t>(std::min<std::uint64_t>(command.chunk_size, UINT32_MAX));
  if (command.replicas != 0) config.replicas = command.replicas;
  create_store(command.store, config);
}

void list(const FsCommand& command) {
  const Catalog catalog = peek(command);
  const Inventory inventory = load_inventory(command.store);
  const ReplicaCounts replicas(catalog, inventory);
  Shortfall shortfall;
  for (const std::string& path :
       command.paths.empty() ? std::vector<std::string>{"/"} : command.paths) {
    for (const Entry& entry : catalog.list(store_path(path), command.recursive)) {
      const std::string name = escape_controls(store_name(entry.path));
      if (entry.directory) {
        fmt::print("{:>15} {:>2} {:>20} {}/\n", "-", "-", "-", name);
      } else {
        fmt::print("{:>15} {:>2} {} {}\n", entry.size, replicas.of(catalog.file(entry.path)),
                   time_text(entry.modified_ns), name);
      }
    }
    for (const Entry& entry : catalog.list(store_path(path), true))
      shortfall.add(replicas.of(catalog.file(entry.path)), entry.replicas);
  }
  std::fflush(stdout);
  print_lines("fs ls", shortfall.text());
  if (const auto absent = std::ranges::count(inventory.nodes, false, &Inventory::Node::reached)) {
    print_lines("fs ls", "this counts replicas on " + counted(absent, "node") +
                             " that the last launch did not reach; see mrapp fs df");
  }
}

void show_space(const FsCommand& command) {
  const Catalog catalog = peek(command);
  const Inventory inventory = load_inventory(command.store);
  const ReplicaCounts replicas(catalog, inventory);
  std::int64_t file_count = 0;
  std::int64_t chunk_count = 0;
  std::uint64_t bytes = 0;
  std::uint64_t replicated = 0;
  Shortfall shortfall;
  std::map<std::string, std::uint64_t> unfinished;
  for (const auto& [path, file] : catalog.files) {
    if (is_staged(path)) {
      unfinished[target_of_staged(path)] += catalog.entry_of(path, file).size;
      continue;
    }
    ++file_count;
    chunk_count += std::ssize(file.chunks);
    shortfall.add(replicas.of(file), file.replicas);
    for (const ChunkId id : file.chunks) {
      const std::uint64_t length = catalog.chunks.at(id).length;
      bytes += length;
      replicated += length * replicas.of(id);
    }
  }
  fmt::print("{} in {} and {}; {} in their replicas\nchunks of {} in {}\n{}", format_bytes(bytes),
             counted(file_count, "file"), counted(chunk_count, "chunk"), format_bytes(replicated),
             format_bytes(catalog.config.chunk_size), quote(catalog.config.chunk_directory),
             shortfall.text());
  for (const auto& [target, size] : unfinished) {
    fmt::print("unfinished put: {} for {}; run it again, or mrapp fs rm --unfinished\n",
               format_bytes(size), quote(store_name(target)));
  }
  if (!inventory.nodes.empty()) show_nodes(inventory);
}

void require_idle(const FsCommand& command) {
  require_store(command.store);
  if (lease_is_held(join(command.store, "owner")))
    throw Error(Status::failed, "a launch is using the store " + quote(command.store));
}

void move(const FsCommand& command) {
  change(command, [&](Journal& journal) {
    const std::string target = store_path(command.paths.back());
    const auto there = journal.catalog().find(target);
    for (std::size_t index = 0; index + 1 < command.paths.size(); ++index) {
      const std::string from = store_path(command.paths[index]);
      const std::string to = goes_inside(command, false, there && there->directory)
                                 ? join(target, last_name(from))
                                 : target;
      if (!command.overwrite) journal.catalog().require_absent(to);
      journal.apply(op::Rename{from, to});
    }
  });
}

void remove(const FsCommand& command) {
  change(command, [&](Journal& journal) {
    for (const std::string& path : command.paths) {
      if (command.unfinished) {
        const std::string staging = staging_below(store_path(path));
        if (!journal.catalog().find(staging))
          refuse("there is no unfinished put to " + quote(store_name(store_path(path))));
        journal.apply(op::Remove{staging});
        continue;
      }
      const auto entry = journal.catalog().find(store_path(path));
      if (entry && entry->directory && !command.recursive)
        refuse(quote(path) + " is a directory; give -r");
      journal.apply(op::Remove{store_path(path)});
    }
  });
}

}  // namespace mr::detail::fs
