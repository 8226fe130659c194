// What map and reduce are given. All of it belongs to the task's thread.
#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "mr/detail/codec.hpp"
#include "mr/detail/job_spec.hpp"
#include "mr/detail/lossless.hpp"
#include "mr/detail/string_sink.hpp"
#include "mr/detail/text.hpp"

namespace mr {

// One of a job's named outputs. Each task that writes to it has a file, OUT/_NAME-m-00012 or -r-.
class NamedOutput {
 public:
  NamedOutput(detail::TaskHost& host, std::string_view name) : host_(&host) {
    const std::string number = std::to_string(host.task_index());
    file_.append("_").append(name).append(host.is_map() ? "-m-" : "-r-");
    file_.append(5 - std::min<std::size_t>(number.size(), 5), '0').append(number);
  }

  // The pieces joined, with no separator or ending.
  template <class... Pieces>
  void write(const Pieces&... pieces) {
    (host_->write_side_file(file_, pieces), ...);
  }
  // A line of the fields, with tabs between.
  template <class... Fields>
  void emit(const Fields&... fields) {
    detail::StringSink line;
    detail::write_line(line, fields...);
    write(line.take());
  }

 private:
  detail::TaskHost* host_;
  std::string file_;
};

class Task {
 public:
  explicit Task(detail::TaskHost& host) : host_(host), probe_(host.probe()), text_(host.text()) {}
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;

  // The number of the map task, or of the partition.
  std::uint32_t task_index() const { return host_.task_index(); }

  // Differs between the attempts of one launch.
  std::uint64_t attempt() const { return host_.attempt(); }
  // R, which is 0 in a map-only job.
  std::uint32_t partitions() const { return host_.partitions(); }
  // The worker's --memory.
  std::uint64_t memory() const { return host_.memory(); }
  // Whether this map only serves to choose range partitions. If so, it will have no teardown.
  bool is_sample() const { return host_.is_sample(); }
  // An empty directory on scratch, which is removed when the attempt ends.
  const std::string& work_directory() { return host_.work_directory(); }

  // A named counter; the reference lasts as long as the task. Each task is counted once, however
  // many times it runs.
  std::int64_t& counter(std::string_view name) { return host_.counter(name); }
  void count(std::string_view name, std::int64_t amount = 1) { counter(name) += amount; }

  // Appends to OUT/name, which appears whole when this attempt wins, and otherwise never.
  void write_side_file(std::string_view name, std::string_view bytes) {
    host_.write_side_file(name, bytes);
  }

  // Any task may write to it. A later job that reads OUT does not see it.
  NamedOutput named(std::string_view name) { return {host_, name}; }

  // Call this during a long record: it restarts --task-timeout, and ends a cancelled task.
  void keep_alive() { probe_.beat(); }
  // Ends a cancelled task, and is no sign of progress.
  void check_cancelled() const { probe_.check(); }

  // Writes one record: the pieces joined, with no separator or ending. Not for a map that has a
  // reduce after it.
  template <class... Pieces>
  void write(const Pieces&... pieces) {
    append(pieces...);
    wrote_record();
  }
  // The start of a record that write() will end.
  template <class... Pieces>
  void append(const Pieces&... pieces) {
    if (text_ == nullptr) throw std::logic_error("write() is for reduce and map-only jobs");
    (text_->write(pieces), ...);
  }

  std::uint64_t records_written() const { return records_; }

 protected:
  template <class... Fields>
  void write_line(const Fields&... fields) {
    detail::write_line(*text_, fields...);
    wrote_record();
  }
  void wrote_record() {
    ++records_;
    probe_.beat();
  }

  detail::TaskHost& host_;
  detail::Probe& probe_;
  detail::ByteSink* text_;

 private:
  std::uint64_t records_ = 0;
};

class MapTask : public Task {
 public:
  using Task::Task;

  // Where the current record starts.
  const std::string& file() const { return host_.input_path(); }
  std::uint32_t file_index() const { return probe_.file.load(std::memory_order_relaxed); }
  std::uint64_t offset() const { return probe_.position.load(std::memory_order_relaxed); }
  // In an archive, file() is the member's path, but file_index() is the archive's, and offset()
  // counts on from one member to the next. This is the offset at which the member starts.
  std::optional<std::uint64_t> member_offset() const {
    return probe_.member[0] != '\0' ? std::optional(probe_.member_offset) : std::nullopt;
  }
  // The offset and size of this task's range of that file.
  std::pair<std::uint64_t, std::uint64_t> split() const { return host_.split(); }
};

// The part that a writer fills.
class Part {
 public:
  explicit Part(detail::TaskHost& host) : host_(host), bytes_(host.text()) {}

  template <class... Pieces>
  void write(const Pieces&... pieces) {
    (bytes_->write(pieces), ...);
  }
  detail::ByteSink& bytes() { return *bytes_; }
  // For a writer that opens the file itself.
  const std::string& path() const { return host_.part_path(); }
  // The worker's --memory.
  std::uint64_t memory() const { return host_.memory(); }

 private:
  detail::TaskHost& host_;
  detail::ByteSink* bytes_;
};

// The `out` of a map or reduce that was given a writer. emit() calls its write(part, ...).
template <class Base, class Writer>
class WriterOutput : public Base {
 public:
  WriterOutput(detail::TaskHost& host, const Writer& writer)
      : Base(host), part_(host), writer_(writer) {
    if constexpr (requires { writer_.begin(part_); }) writer_.begin(part_);
  }

  template <class... Fields>
  void emit(const Fields&... fields) {
    writer_.write(part_, fields...);
    this->wrote_record();
  }
  void end_part() {
    if constexpr (requires { writer_.end(part_); }) writer_.end(part_);
  }

 private:
  using Base::append;
  using Base::write;

  Part part_;
  Writer writer_;
};

// The `out` of map.
template <class Key, class Value>
class MapOutput : public MapTask {
 public:
  explicit MapOutput(detail::TaskHost& host) : MapTask(host), pairs_(host.pairs()) {}

  [[gnu::always_inline]] void emit(detail::Argument<Key> key, detail::Argument<Value> value) {
    using detail::Role;
    if (pairs_ == nullptr) return emit_text(key, value);
    Bytes<Key> key_bytes;
    Bytes<Value> value_bytes;
    pairs_->add<detail::Text<Key>, detail::Text<Value>>(
        encode<Role::key>(detail::unwrap(key), key_bytes, key_storage_),
        encode<Role::value>(detail::unwrap(value), value_bytes, value_storage_));
  }

  // In a map-only job: a line of one field, or of more than two.
  template <class... Fields>
  requires(sizeof...(Fields) == 1 || sizeof...(Fields) > 2) void emit(const Fields&... fields) {
    if (text_ == nullptr) throw std::logic_error("before a reduce, emit() takes a key and a value");
    write_line(fields...);
  }

 private:
  template <class T>
  using Bytes = std::array<char, detail::fixed_size<T>>;

  template <detail::Role R, class T, std::size_t Size>
  static std::string_view encode(const T& item, std::array<char, Size>& bytes,
                                 std::string& storage) {
    if constexpr (Size != 0) {
      detail::store_fixed<R>(bytes.data(), item);
      return {bytes.data(), Size};
    } else {
      return detail::encode<R>(item, storage);
    }
  }

  [[gnu::noinline]] void emit_text(detail::Argument<Key> key, detail::Argument<Value> value) {
    write_line(detail::unwrap(key), detail::unwrap(value));
  }

  detail::PairSink* pairs_;
  std::string key_storage_;
  std::string value_storage_;
};

// The `out` of reduce. It takes keys and values of any type.
class ReduceOutput : public Task {
 public:
  using Task::Task;

  // Writes a line of the fields, with tabs between.
  template <class First, class... Rest>
  void emit(const First& first, const Rest&... rest) {
    write_line(first, rest...);
  }
};

// The values of one key, in input order. They stream from disk: there is one pass, and a value
// lasts until the iterator moves. A second loop carries on where the first one stopped.
template <class Value, class Key>
class Values {
 public:
  class Iterator {
   public:
    using iterator_category = std::input_iterator_tag;
    using value_type = Value;
    using difference_type = std::ptrdiff_t;
    using pointer = Value*;
    using reference = Value&;

    Iterator() = default;
    explicit Iterator(Values* values) : values_(values) {}

    Value& operator*() const { return values_->value_; }
    Value* operator->() const { return &values_->value_; }
    Iterator& operator++() {
      values_->advance();
      return *this;
    }
    auto operator++(int) {
      struct Previous {
        Value value;
        Value operator*() { return std::move(value); }
      } previous{std::move(**this)};
      ++*this;
      return previous;
    }
    bool operator==(const Iterator& other) const { return at_end() == other.at_end(); }

   private:
    bool at_end() const { return values_ == nullptr || values_->finished_; }
    Values* values_ = nullptr;
  };

  explicit Values(detail::KeyGroups& groups) : groups_(groups) { load(); }
  Values(const Values&) = delete;
  Values& operator=(const Values&) = delete;

  Iterator begin() {
    if (finished_) throw std::logic_error("the values of a key can be read only once");
    return Iterator(this);
  }
  Iterator end() { return {}; }

  // The whole key of the current value, which under group_by changes along the way.
  Key key() const {
    Key whole{};
    detail::decode<detail::Role::key>(groups_.current().key(), whole);
    return whole;
  }

 private:
  void load() { detail::decode<detail::Role::value>(groups_.current().value(), value_); }
  void advance() {
    finished_ = !groups_.next_value();
    if (!finished_) load();
  }

  detail::KeyGroups& groups_;
  Value value_{};
  bool finished_ = false;
};

}  // namespace mr
