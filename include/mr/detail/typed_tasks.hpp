// The loops that call user code, compiled with it so that each call is inlined.
#pragma once

#include "mr/detail/boost_archive.hpp"
#include "mr/task.hpp"

namespace mr::detail {

template <class Input, class Function, class Output>
class TypedTask : public UserTask<Input> {
 public:
  template <class... Writer>
  TypedTask(Function function, TaskHost& host, const Writer&... writer)
      : function_(std::move(function)), out_(host, writer...), probe_(host.probe()) {}

  void setup() override {
    if constexpr (requires { function_.setup(out_); }) {
      function_.setup(out_);
    } else if constexpr (requires { function_.setup(); }) {
      function_.setup();
    }
  }

  std::uint64_t teardown() override {
    if constexpr (requires { function_.teardown(out_); }) {
      function_.teardown(out_);
    } else if constexpr (requires { function_.teardown(); }) {
      function_.teardown();
    }
    if constexpr (requires { out_.end_part(); }) out_.end_part();
    return out_.records_written();
  }

 protected:
  Function function_;
  Output out_;
  Probe& probe_;
};

// A Record of void is text.
template <class Record, class Map, class Output>
constexpr bool can_map() {
  if constexpr (std::is_void_v<Record>) {
    return std::is_invocable_v<Map&, std::string_view, Output&>;
  } else if constexpr (is_instance<Record, std::pair>) {
    return std::is_invocable_v<Map&, const typename Record::first_type&,
                               const typename Record::second_type&, Output&>;
  } else {
    return std::is_invocable_v<Map&, const Record&, Output&>;
  }
}

template <class Record, class Map, class Output>
class TypedMapper final : public TypedTask<const Records, Map, Output> {
 public:
  using TypedMapper::TypedTask::TypedTask;

  void process(const Records& records) override {
    for (const RecordSpan span : records.spans) {
      this->probe_.reach(records.offset + span.begin);
      if constexpr (std::is_void_v<Record>) {
        this->function_(std::string_view(records.bytes.data() + span.begin, span.size), this->out_);
      } else if constexpr (is_instance<Record, std::pair>) {
        const auto& record = *static_cast<const Record*>(records.object);
        call_lossless(this->function_, record.first, record.second, this->out_);
      } else {
        call_lossless(this->function_, *static_cast<const Record*>(records.object), this->out_);
      }
    }
  }
};

template <class Key, class Value, class Reduce, class Output>
class TypedReducer final : public TypedTask<KeyGroups, Reduce, Output> {
 public:
  using TypedReducer::TypedTask::TypedTask;

  void process(KeyGroups& groups) override {
    Key key{};
    while (groups.next_key()) {
      decode<Role::key>(groups.first().key(), key);
      Values<Value, Key> values(groups);
      call_lossless(this->function_, std::as_const(key), values, this->out_);
    }
  }
};

template <class Value, class Combine>
[[gnu::always_inline]] inline Value combine_values(Combine& combine,
                                                   std::type_identity_t<Value>&& earlier,
                                                   const Value& later) {
  return lossless<Value>(call_lossless(combine, std::move(earlier), later));
}

template <class Value, class Combine>
class TypedCombiner final : public Combiner {
 public:
  explicit TypedCombiner(Combine combine) : combine_(std::move(combine)) {}

  bool in_place() const override { return fixed_size<Value> != 0 || Text<Value>; }

  std::size_t update(std::span<const Update> updates, Probe& probe) override {
    if constexpr (fixed_size<Value> != 0) {
      for (const Update update : updates) {
        probe.look_at(update.pair);
        Value total{};
        Value next{};
        load_fixed<Role::value>(update.total, total);
        load_fixed<Role::value>(update.pair->value_data, next);
        store_fixed<Role::value>(update.total, combine_values(combine_, std::move(total), next));
      }
    } else if constexpr (Text<Value>) {
      for (const Update& update : updates) {
        probe.look_at(update.pair);
        if constexpr (requires { combine_.in_place(std::span<char>(), std::string_view()); }) {
          if (combine_.in_place({update.total, update.total_size()}, update.pair->value()))
            continue;
        }
        refill(total_, {update.total, update.total_size()});
        refill(next_, update.pair->value());
        total_ = combine_values(combine_, std::move(total_), next_);
        if (total_.size() != update.total_size())
          return static_cast<std::size_t>(&update - updates.data());
        copy_bytes(update.total, total_);
      }
    }
    return updates.size();
  }

  void start(std::string_view value) override { decode<Role::value>(value, total_); }
  void add(std::string_view value) override {
    decode<Role::value>(value, next_);
    total_ = combine_values(combine_, std::move(total_), next_);
  }
  std::string_view result() override { return encode<Role::value>(total_, storage_); }

 private:
  // Its size seldom changes, and then this needs no call.
  static void refill(Value& text, std::string_view bytes) {
    if constexpr (std::is_same_v<Value, std::string>) {
      if (text.size() == bytes.size()) return copy_bytes(text.data(), bytes);
    }
    decode<Role::value>(bytes, text);
  }

  Combine combine_;
  Value total_{};
  Value next_{};
  std::string storage_;
};

// The reduce of a job that has only a combiner.
template <class Key, class Value, class Combine>
struct Fold {
  Combine combine;

  void operator()(const Key& key, Values<Value, Key>& values, ReduceOutput& out) {
    auto next = values.begin();
    Value total = std::move(*next);
    while (++next != values.end()) {
      total = combine_values(combine, std::move(total), *next);
    }
    out.emit(key, total);
  }
};

}  // namespace mr::detail
