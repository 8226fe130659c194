#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace mr {

// The options of every job; docs/command-line.md describes each. A zero or an empty string asks
// for the default. Sizes are in bytes and times in seconds.
struct Options {
  std::vector<std::string> inputs;  // files, directories and globs
  std::string files_from;
  std::string output;
  std::string compress;  // gzip or zstd
  bool overwrite = false;
  bool accept_rebuilt = false;

  std::uint32_t reducers = 0;
  std::uint64_t split_size = 0;
  std::string delimiter;
  std::uint64_t record_size = 0;

  std::uint64_t memory = 0;
  std::string scratch;
  bool local = false;
  bool quiet = false;

  double time_limit = 0;
  double flush_interval = 180;
  double worker_timeout = 30;
  double task_timeout = 0;
  std::uint32_t attempts = 4;
  std::uint32_t skip_bad_records = 0;
  bool backups = true;

  // Stop on SIGUSR1, SIGTERM and SIGINT, and name the record on a crash. mr::main sets this;
  // mr::run puts the caller's handlers back before it returns.
  bool handle_signals = false;

  std::string store;         // the directory of a chunk store, for paths that start with store:/
  std::string intermediate;  // where in it a pipeline keeps the output of its stages

  bool raw = false;  // inputs are plain bytes, whatever they look like

  std::string db;     // the directory of a database, for table:NAME and mr::Database::current()
  std::string role;   // --as; with none, the owner's access
  std::string locks;  // the URLs of etcd, in place of the lock service on rank 0
  std::string locks_ca;
  std::string locks_cert;
  std::string locks_key;

  std::vector<std::string> include;  // patterns for the names of input files
  std::vector<std::string> exclude;
  std::string suffix;  // of each part, such as .jsonl.zst

  std::string command;  // how the job was started, for its dashboard
};

}  // namespace mr
