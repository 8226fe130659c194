// `mrapp table`.
#pragma once

#include "mr/detail/job_spec.hpp"
#include "table/protocol.hpp"

namespace mr::detail {

class Session;

struct TableCommand {
  std::string verb;
  std::string table;
  std::vector<std::string> words;  // what follows its name
  std::vector<Family> families;
  std::vector<std::string> dropped;
  std::uint64_t tablet_size = 0;
  std::string splits;
  std::vector<std::string> read;
  std::vector<std::string> write;
  bool revoke = false;
  Timestamp time = current_time;
  RowRange range;
  std::optional<std::string> prefix;
  Filter filter;
  std::uint64_t limit = 0;
  bool json = false;
  bool accept_loss = false;
  MR_FIELDS(verb, table, words, families, dropped, tablet_size, splits, read, write, revoke, time,
            range, prefix, filter, limit, json, accept_loss)
};

// Every verb but load.
TableCommand read_table_command(const std::string& program, std::vector<std::string> arguments,
                                Options& options);
// All ranks call it. It prints its own failure.
Status run_table(const TableCommand& command, const Options& options, Session& session);

// `table load` is a job. This takes the verb from the arguments, if it is that.
bool take_load_verb(std::vector<std::string>& arguments);
const JobSpec& table_load_job();
// Once its options are read.
void name_loaded_table(Options& options);

}  // namespace mr::detail
