// A job as the engine sees it: bytes in, bytes out.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "mr/detail/numbers.hpp"
#include "mr/detail/probe.hpp"
#include "mr/detail/sinks.hpp"
#include "mr/error.hpp"
#include "mr/files.hpp"
#include "mr/options.hpp"
#include "mr/reader.hpp"

namespace mr {

class Pipeline;

// The variable of an option that takes a size, such as 512M.
struct Size {
  std::uint64_t bytes = 0;
};

// When a large compressed file is cut into several tasks.
enum class SplitCompressed {
  where_it_helps,       // also if that takes decompressing it twice, as with plain gzip
  if_sizes_are_stored,  // as in BGZF: for a map that is faster than decompression
  never,
};

// A writer of your own has these as its static member `writer_traits`.
struct WriterTraits {
  std::string_view extension;
  bool binary = false;           // so --compress is refused
  bool opens_file = false;       // it writes Part::path() itself
  std::string_view joined_name;  // of the file that its join() makes of all the parts
};

}  // namespace mr

namespace mr::detail {

// Tasks may count under names with this start, though all others in "mr." are built in.
inline constexpr std::string_view field_counter_prefix = "mr.fields.";

inline constexpr std::uint64_t usual_input_per_part = 64 << 20;

// The engine's side of one attempt at a task.
class TaskHost {
 public:
  virtual ~TaskHost() = default;
  virtual Probe& probe() = 0;
  virtual bool is_map() const = 0;
  virtual std::uint32_t task_index() const = 0;
  virtual std::uint64_t attempt() const = 0;
  virtual std::uint32_t partitions() const = 0;
  virtual std::uint64_t memory() const = 0;
  virtual const std::string& work_directory() = 0;
  virtual const std::string& input_path() const = 0;
  virtual std::pair<std::uint64_t, std::uint64_t> split() const = 0;
  virtual const std::string& part_path() const = 0;
  virtual std::int64_t& counter(std::string_view name) = 0;
  virtual void write_side_file(std::string_view name, std::string_view bytes) = 0;
  virtual ByteSink* text() = 0;   // null in a map that has a reduce after it
  virtual PairSink* pairs() = 0;  // null otherwise
  // Whether a map of batches must take one record at a time, so that a bad one can be skipped.
  virtual bool maps_singly() const = 0;
  virtual bool is_sample() const { return false; }
};

struct RecordSpan {
  std::uint32_t begin = 0;
  std::uint32_t size = 0;
};

// Some records of one file; `bytes` starts at `offset` in it.
struct Records {
  std::string_view bytes;
  std::uint64_t offset = 0;
  std::span<const RecordSpan> spans;
  const void* object = nullptr;  // in place of bytes: the one record of a typed reader
};

struct MemoryInput {
  const void* items = nullptr;
  std::size_t count = 0;
  std::size_t item_size = 0;
  std::string type;
};

// The sorted pairs of one partition.
class KeyGroups {
 public:
  virtual ~KeyGroups() = default;
  // Moves to the first value of the next key.
  virtual bool next_key() = 0;
  // Moves to this key's next value; key() stays valid when there is none.
  virtual bool next_value() = 0;
  const Pair& current() const { return current_; }
  // Its key is the group's first, and lasts until next_key().
  const Pair& first() const { return *first_; }

 protected:
  Pair current_;
  const Pair* first_ = &current_;
};

// A fresh copy of the user's map or reduce, for one attempt.
template <class Input>
class UserTask {
 public:
  virtual ~UserTask() = default;
  virtual void setup() = 0;
  virtual void process(Input& input) = 0;
  // Returns the number of records that the task wrote as text.
  virtual std::uint64_t teardown() = 0;
};
using Mapper = UserTask<const Records>;
using Reducer = UserTask<KeyGroups>;

class Combiner {
 public:
  struct Update {
    char* total;  // the Arena keeps its size just before its key
    const Pair* pair;

    std::uint32_t total_size() const { return load<std::uint32_t>(total - pair->key_size - 4); }
  };

  virtual ~Combiner() = default;
  // Whether values mostly have one size, so that update() can work in place.
  virtual bool in_place() const = 0;
  // Returns how many it made: it stops at the first whose result does not fit.
  virtual std::size_t update(std::span<const Update> updates, Probe& probe) = 0;

  virtual void start(std::string_view value) = 0;
  virtual void add(std::string_view value) = 0;
  virtual std::string_view result() = 0;
};

using Partitioner = std::function<std::size_t(std::string_view key, std::size_t partitions)>;
// Sets `group` to the encoded part of a key that reduce groups by.
using Grouper = std::function<void(std::string_view key, std::string& group)>;

// One of a job's own command-line options, bound to the user's variable.
struct JobOption {
  using Target =
      std::variant<bool*, int*, unsigned*, long*, unsigned long*, long long*, unsigned long long*,
                   double*, std::string*, std::vector<std::string>*, Size*>;
  std::string names;
  std::string help;
  Target target;
};

// Some files, and how they are read and mapped.
struct InputSpec {
  std::function<std::vector<std::string>()> paths;          // empty for Options::inputs
  std::function<std::unique_ptr<AnyReader>()> make_reader;  // empty for text records
  ReaderTraits traits;
  std::string format;  // the reader's type
  bool maps_blocks = false;
  bool maps_batches = false;  // its reader or mapper gathers records, unless maps_singly()
  bool has_writer = false;
  std::function<std::unique_ptr<Mapper>(TaskHost&)> make_mapper;
  std::function<void()> preload;  // called before each fork, for what all children can share
};

// How mr::main offers a job on the command line. None of it changes what the job computes.
struct ProgramSpec {
  std::string description;
  std::string example;  // what follows the command's name
  std::vector<JobOption> options;
  std::function<void(std::vector<std::string>&)> rewrite_arguments;
  std::function<Status(Status)> conclude;
  // Takes the outcome on rank 0, in place of the message on standard error.
  std::function<void(Status, const std::string& message, const std::string& report)> hand_over;
  // Stands for the job's code, where that is not the executable.
  std::function<std::string()> source_digest;
  // Either of these runs in place of a job.
  std::function<void(const std::vector<std::string>& inputs)> command;
  std::function<int(const std::vector<std::string>& arguments)> tool;
};

struct JobSpec {
  std::string name;
  ProgramSpec program;

  // Rank 0 looks at the input files, and every rank is given its answer, before `choose`.
  std::function<std::string(const std::vector<ListedFile>&, const Options&)> survey;
  std::function<void(std::string_view)> take_survey;
  // Given the options as parsed, it may change them, and returns the job to run.
  std::function<JobSpec(Options&)> choose;
  std::function<void(Pipeline&)> stages;
  std::string types;
  std::shared_ptr<const JobSpec> earlier_form;  // see Job::resumes_as
  std::vector<std::function<std::string()>> side_data;
  std::optional<std::uint64_t> blank_records;  // in place of input files
  bool splits_finely = false;                  // each blank record is much work
  std::uint64_t input_per_part = usual_input_per_part;
  SplitCompressed split_compressed = SplitCompressed::where_it_helps;
  std::vector<InputSpec> inputs{1};
  std::function<std::unique_ptr<Combiner>()> make_combiner;
  std::function<std::unique_ptr<Reducer>(TaskHost&)> make_reducer;  // empty in a map-only job
  std::function<void()> preload_reducer;                            // as InputSpec::preload
  Partitioner partition;                                            // empty for the hash
  bool by_range = false;
  bool splits_keys = false;
  Grouper group;
  WriterTraits writer;
  std::function<void(const std::string& path, const std::string& directory,
                     const std::vector<std::string>& parts)>
      join_parts;
  bool omits_empty_parts = false;
  bool writes_cell_lines = false;  // its text is JSON Lines of cells, for a table
  std::function<void(std::string_view key, ByteSink& text)> print_key;
};

}  // namespace mr::detail
