#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include "mr/detail/typed_tasks.hpp"

namespace mr {

// Whether a range partition may end among the pairs of one key. If so, that key's values go to
// several calls of reduce, in input order, and the parts are even whatever the keys.
enum class EqualKeys { together, may_split };

// A job whose map emits Key and Value. With neither reduce nor combine it is map-only.
//
// Each attempt at a task gets its own copy of the function given to map or reduce. If that has a
// member setup(out) or teardown(out), they run before the first record and after the last.
template <class Key = std::string, class Value = std::string>
class Job {
  static_assert(std::is_default_constructible_v<Key> && std::is_default_constructible_v<Value>,
                "mr::Job: the key and value types need a default constructor");

 public:
  explicit Job(std::string name, std::string description = {}) {
    spec_.name = std::move(name);
    spec_.program.description = std::move(description);
    spec_.types = typeid(std::pair<Key, Value>).name();
    spec_.print_key = [](std::string_view bytes, detail::ByteSink& text) {
      if (bytes.size() >= detail::fixed_size<Key>) detail::write_text(text, decode_key(bytes));
    };
  }

  // function(std::string_view record, auto& out), once for each record.
  template <class Map>
  Job& map(Map function) {
    return map(TextRecords{}, std::move(function));
  }

  // As map, but each call gets one or more whole lines with their endings. This is faster when
  // the work on a line is slight. Under --delimiter each call gets one record, without it.
  template <class Map>
  Job& map_blocks(Map function) {
    map(std::move(function));
    spec_.inputs[0].maps_blocks = true;
    return *this;
  }

  // function(const Record& record, auto& out), for each record of a reader such as mr::Fastq{}.
  template <class Reader, class Map>
  Job& map(const Reader& reader, Map function) {
    spec_.inputs[0] = input_of<MapOutput<Key, Value>>(reader, function);
    return *this;
  }

  // A map-only job whose out.emit() goes to a writer, such as mr::RecordFile<K, V>{}.
  template <class Reader, class Map, class Writer>
  Job& map(const Reader& reader, Map function, const Writer& writer) {
    spec_.inputs[0] = input_of<WriterOutput<MapTask, Writer>>(reader, function, writer);
    return set_writer(writer);
  }

  // More files, with a reader and a map of their own, as for a join. They come after those of
  // `map`, in the order of these calls. Given a variable, the paths are taken when the job starts.
  template <class Reader, class Map>
  Job& input(std::vector<std::string>& paths, const Reader& reader, Map function) {
    spec_.inputs.push_back(input_of<MapOutput<Key, Value>>(reader, function));
    spec_.inputs.back().paths = [&paths] { return paths; };
    return *this;
  }
  template <class Reader, class Map>
  Job& input(const std::vector<std::string>& paths, const Reader& reader, Map function) {
    spec_.inputs.push_back(input_of<MapOutput<Key, Value>>(reader, function));
    spec_.inputs.back().paths = [paths] { return paths; };
    return *this;
  }

  // function(Value earlier, const Value& later) -> Value. It must be associative, and may run any
  // number of times. With no reduce, each key is written with its combined value.
  //
  // A combiner of strings may also have in_place(std::span<char> earlier, std::string_view later),
  // which saves copies. It returns false, with nothing changed, to leave a pair to the function.
  template <class Combine>
  Job& combine(Combine function) {
    constexpr bool fits = std::is_invocable_r_v<Value, Combine&, Value, const Value&>;
    static_assert(fits, "mr::Job::combine needs a function of (Value, const Value&) -> Value");
    static_assert(!std::is_same_v<Value, std::string_view>,
                  "mr::Job::combine needs a value that owns its bytes: use std::string");
    if constexpr (fits) {
      spec_.make_combiner = [function] {
        return std::make_unique<detail::TypedCombiner<Value, Combine>>(function);
      };
      if (!spec_.make_reducer) reduce(detail::Fold<Key, Value, Combine>{function});
    }
    return *this;
  }

  // function(const Key& key, auto& values, auto& out), once for each key, in ascending order.
  template <class Reduce>
  Job& reduce(Reduce function) {
    spec_.writer = {};
    spec_.join_parts = nullptr;
    return set_reducer<ReduceOutput>(function);
  }

  // The same, with out.emit() going to a writer.
  template <class Reduce, class Writer>
  Job& reduce(Reduce function, const Writer& writer) {
    return set_reducer<WriterOutput<Task, Writer>>(function, writer).set_writer(writer);
  }

  Job& split_compressed(SplitCompressed when) {
    spec_.split_compressed = when;
    return *this;
  }

  // The default R is one for each so many bytes of input. Give less if a reduce has much to do. In
  // a pipeline it has no effect, since all stages share one default.
  Job& input_per_part(std::uint64_t bytes) {
    spec_.input_per_part = std::max<std::uint64_t>(bytes, 1);
    return *this;
  }

  // A task that writes no record leaves no part.
  Job& omit_empty_parts() {
    spec_.omits_empty_parts = true;
    return *this;
  }

  // function(const Key& key, std::size_t partitions) -> a number below `partitions`.
  template <class Partition>
  Job& partition(Partition function) {
    constexpr bool fits = std::is_invocable_r_v<std::size_t, Partition&, const Key&, std::size_t>;
    static_assert(fits,
                  "mr::Job::partition needs a function of (const Key& key, std::size_t "
                  "partitions) -> std::size_t");
    if constexpr (fits) {
      spec_.partition = [function](std::string_view bytes, std::size_t partitions) mutable {
        const Key key = decode_key(bytes);
        return static_cast<std::size_t>(detail::call_lossless(function, key, partitions));
      };
    }
    return *this;
  }

  // Makes the partitions ranges of keys, from a sample of the input, so that the parts joined are
  // in order. Any rank may run map on the sample, and keeps only the keys.
  Job& partition_by_range(EqualKeys equal_keys = EqualKeys::together) {
    spec_.by_range = true;
    spec_.splits_keys = equal_keys == EqualKeys::may_split;
    return *this;
  }

  // Secondary sort. function(const Key& key) -> the leading part of the key, such as its first
  // field. Keys with the same part go to one partition and to one call of reduce, which is given
  // the first of them; the values come in the order of the whole keys. The job fails if the order
  // of the keys, or a partition function, would split a group.
  template <class Group>
  Job& group_by(Group function) {
    constexpr bool fits = std::is_invocable_v<Group&, const Key&>;
    static_assert(fits, "mr::Job::group_by needs a function of (const Key& key)");
    if constexpr (fits) {
      spec_.group = [function](std::string_view bytes, std::string& group) mutable {
        const Key key = decode_key(bytes);
        group.clear();
        detail::Encoder<detail::Role::key>(group).visit(detail::call_lossless(function, key));
      };
    }
    return *this;
  }

  // The input is not files but this many records of zeros, of Options::record_size each. The map
  // tells them apart by out.offset().
  Job& blank_input(std::uint64_t records) {
    spec_.blank_records = records;
    return *this;
  }

  // function(mr::Options& options) -> the job to run in place of this one, under this one's name
  // and options. Every rank calls it once the options are read. If it throws, the job is refused.
  template <class Choose>
  Job& choose(Choose function) {
    spec_.choose = std::move(function);
    return *this;
  }

  // function(const std::vector<mr::ListedFile>& inputs, const mr::Options&) -> T runs on rank 0
  // alone, and every rank has the result in `variable` before `choose` runs. It must give the same
  // when the job resumes.
  template <class T, class Survey>
  Job& survey(T& variable, Survey function) {
    spec_.survey = [function](const std::vector<ListedFile>& inputs, const Options& options) {
      const T found = function(inputs, options);
      std::string storage;
      return std::string(detail::encode<detail::Role::value>(found, storage));
    };
    spec_.take_survey = [&variable](std::string_view bytes) {
      detail::decode<detail::Role::value>(bytes, variable);
    };
    return *this;
  }

  // What follows the command's name in the example that starts its help.
  Job& example(std::string arguments) {
    spec_.program.example = std::move(arguments);
    return *this;
  }

  // The suffix of the parts of text, unless --suffix gives one. It must outlast the job, as a
  // literal does. Call it after reduce.
  Job& suffix(std::string_view literal) {
    spec_.writer.extension = literal;
    return *this;
  }

  // function(mr::Pipeline&), which runs other jobs as the stages of this one. Every rank calls it.
  template <class Body>
  Job& stages(Body function) {
    spec_.stages = std::move(function);
    return *this;
  }

  // function(const std::vector<std::string>& inputs) is all that this job does: a plain command,
  // with no OUT, which mr::main runs on rank 0.
  template <class Command>
  Job& command(Command function) {
    spec_.program.command = std::move(function);
    return *this;
  }

  // function(const std::vector<std::string>& arguments) -> the exit status. As `command`, in a
  // program of several jobs; but it reads its own arguments, and MPI is not started.
  template <class Tool>
  Job& tool(Tool function) {
    spec_.program.tool = std::move(function);
    return *this;
  }

  // function(std::vector<std::string>& arguments) may change the command line before it is read.
  template <class Rewrite>
  Job& rewrite_arguments(Rewrite function) {
    spec_.program.rewrite_arguments = std::move(function);
    return *this;
  }

  // function(mr::Status status) -> the program's exit status. mr::main calls it on rank 0 when the
  // job has ended.
  template <class Conclude>
  Job& conclude(Conclude function) {
    spec_.program.conclude = std::move(function);
    return *this;
  }

  // A command-line option of this job, such as "-n,--top", stored in `variable` on every rank
  // before any task runs. A bool is a flag, and a name with no dash is a required argument
  // before the inputs. A job resumes only with the same values.
  template <class T>
  Job& option(std::string names, T& variable, std::string help) {
    static_assert(
        std::is_constructible_v<detail::JobOption::Target, T*>,
        "mr::Job::option takes a bool, an integer, a double, an mr::Size, a std::string or a "
        "std::vector<std::string>");
    spec_.program.options.push_back({std::move(names), std::move(help), &variable});
    return *this;
  }

  // For a job whose types or steps have changed. If OUT holds it unfinished, with the types and
  // steps of `earlier`, then that runs in its place.
  Job& resumes_as(detail::JobSpec earlier) {
    spec_.earlier_form = std::make_shared<const detail::JobSpec>(std::move(earlier));
    return *this;
  }

  // A file that tasks read for themselves. A job does not resume once it has changed. Given a
  // variable, as of an option, the path is taken from it when the job starts; empty means none.
  Job& side_data(std::string& path) {
    spec_.side_data.emplace_back([&path] { return path; });
    return *this;
  }
  Job& side_data(const std::string& path) {
    spec_.side_data.emplace_back([path] { return path; });
    return *this;
  }

  operator const detail::JobSpec&() const { return spec_; }  // NOLINT(google-explicit-constructor)

 private:
  static Key decode_key(std::string_view bytes) {
    Key key{};
    detail::decode<detail::Role::key>(bytes, key);
    return key;
  }

  template <class TypedTask, class Function, class... Writer>
  static auto factory(const Function& function, const Writer&... writer) {
    static_assert(std::is_copy_constructible_v<Function>,
                  "mr::Job: each task copies its map or reduce; hold what cannot be copied in a "
                  "std::shared_ptr, made in setup()");
    return [=](detail::TaskHost& host) {
      return std::make_unique<TypedTask>(function, host, writer...);
    };
  }

  template <class Output, class Reader, class Map, class... Writer>
  static detail::InputSpec input_of(const Reader& reader, const Map& function,
                                    const Writer&... writer) {
    using Record = typename Reader::Record;
    constexpr bool fits = detail::can_map<Record, Map, Output>();
    static_assert(
        fits,
        "mr::Job::map needs a function of (std::string_view record, auto& out), or with a "
        "reader of (const Record& record, auto& out)");
    detail::InputSpec input;
    if constexpr (fits) {
      input.make_mapper = factory<detail::TypedMapper<Record, Map, Output>>(function, writer...);
    }
    if constexpr (!std::is_void_v<Record>) input.format = typeid(Reader).name();
    if constexpr (std::is_base_of_v<detail::AnyReader, Reader>) {
      input.make_reader = [reader] { return std::make_unique<Reader>(reader); };
      input.traits = reader.traits();
    }
    input.has_writer = sizeof...(Writer) > 0;
    return input;
  }

  template <class Output, class Reduce, class... Writer>
  Job& set_reducer(const Reduce& function, const Writer&... writer) {
    constexpr bool fits = std::is_invocable_v<Reduce&, const Key&, Values<Value, Key>&, Output&>;
    static_assert(fits,
                  "mr::Job::reduce needs a function of (const Key& key, auto& values, auto& out)");
    if constexpr (fits) {
      spec_.make_reducer =
          factory<detail::TypedReducer<Key, Value, Reduce, Output>>(function, writer...);
    }
    return *this;
  }

  template <class Writer>
  Job& set_writer(const Writer& writer) {
    spec_.writer = Writer::writer_traits;
    if constexpr (!Writer::writer_traits.joined_name.empty()) {
      spec_.join_parts = [writer](const auto&... arguments) { writer.join(arguments...); };
    }
    return *this;
  }

  detail::JobSpec spec_;
};

}  // namespace mr
