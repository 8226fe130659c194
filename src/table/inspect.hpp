// Looking at a database's files, with no launch, and while one may be writing.
#pragma once

#include "table/files/directory.hpp"

namespace mr::detail::tables {

struct FamilyUse {
  FamilySchema schema;
  std::uint64_t sstables = 0;
  std::uint64_t disk_bytes = 0;
  std::uint64_t memtable_bytes = 0;  // in the servers' memory and logs, and in no SSTable yet
  std::uint64_t index_bytes = 0;     // of memory, when all its SSTables are open
};

struct TableUse {
  Schema schema;
  std::uint64_t tablets = 0;
  std::uint64_t servers = 0;
  std::vector<FamilyUse> families;
};

TableUse describe_table(const Directory& directory, const std::string& table);

struct CheckResult {
  std::uint64_t sstables = 0;
  std::uint64_t bytes = 0;
  std::vector<std::string> problems;
  std::vector<Sstable> bad_sstables;
  std::map<std::string, std::uint64_t> bad_logs;  // how much of each is good
};

// Verifies the manifest, and every byte of one share of the logs and SSTables.
CheckResult check_database(const Directory& directory, const Catalog& catalog, std::uint32_t share,
                           std::uint32_t shares);

// Takes the database as a launch does, gives up all that is damaged, and returns what that was.
CheckResult drop_damaged(const Directory& directory, double timeout);

}  // namespace mr::detail::tables
