#include "mr/read_all.hpp"

#include <deque>

#include "format/read/cursor_reader.hpp"

namespace mr::detail {

struct RecordStream::State {
  // Only what a record needs is ever touched.
  explicit State(std::unique_ptr<AnyReader> reader) : records(std::move(reader), Budget{4 * GiB}) {}

  CursorReader records;
  std::vector<InputFile> files;
  std::size_t files_begun = 0;
  std::deque<Split> splits;  // that are left of the last of those
  std::uint64_t offset = 0;
  bool is_open = false;
};

RecordStream::RecordStream(std::unique_ptr<AnyReader> reader,
                           const std::vector<std::string>& inputs) {
  const bool skips_underscores = reader->traits().skips_underscores;
  state_ = std::make_unique<State>(std::move(reader));
  state_->files = list_inputs(inputs, "", skips_underscores).files;
}

RecordStream::~RecordStream() = default;

const void* RecordStream::next() {
  State& state = *state_;
  while (true) {
    if (state.is_open) {
      if (const auto chunk = state.records.next(Unit::record)) return chunk->object;
      state.is_open = false;
    } else if (!state.splits.empty()) {
      const auto [name, size] = std::move(state.splits.front());
      state.splits.pop_front();
      state.records.open(state.files[state.files_begun - 1],
                         std::exchange(state.offset, state.offset + size), size, name);
      state.is_open = true;
    } else if (state.files_begun < state.files.size()) {
      InputFile& file = state.files[state.files_begun++];
      state.records.check(file, false);
      state.splits = {{"", file.extent()}};
      if (file.splits) state.splits.assign(file.splits->begin(), file.splits->end());
      state.offset = 0;
    } else {
      return nullptr;
    }
  }
}

}  // namespace mr::detail
