#include "exact_duplicates.hpp"

#include <hwy/contrib/sort/vqsort.h>
#include <xxhash.h>

#include "clusters.hpp"
#include "input_index.hpp"
#include "repeat_finder.hpp"

namespace mrapp {
namespace {

using BinnedJob = mr::Job<std::uint64_t, std::string_view>;

constexpr Hash blank_line{};

// Empty for a record that is kept whatever the others are.
[[gnu::always_inline]] inline std::optional<Hash> hash_of(ComparedText& compared,
                                                          const InputRecord& record,
                                                          mr::Task& out) {
  if (compared.is_blank(record)) return blank_line;
  const auto text = compared.of(record);
  if (!text) return out.count("kept_null"), std::nullopt;
  // The seed keeps the string "1" apart from the number.
  const auto [low, high] =
      XXH3_128bits_withSeed(text->text.data(), text->text.size(), text->is_string ? 1 : 0);
  return Hash{high, low};
}

// The bins below these have hashes, each followed by its position. These have only positions.
constexpr std::uint64_t file_ends_bin = std::uint64_t{1} << 62U;
constexpr std::uint64_t first_bin_of_repeats = file_ends_bin + 1;

struct EmitHashes {
  ComparedText compared;
  bool notes_files;
  FileRuns files;
  mr::Bins bins;
  // Most repeats are of a few lines. Those that a map finds itself go to all reducers in turn, so
  // that no line burdens one.
  std::vector<Hash> recent;
  std::uint64_t repeats = 0;

  static constexpr std::size_t recent_count = 1 << 14;

  static auto noting_to(auto& out) {
    return [&out](const Position& start, const std::string& /*name*/, std::uint64_t end) {
      out.emit(file_ends_bin, to_bytes({start.first, end}));
    };
  }
  void setup(auto& out) {
    bins.open(out);
    recent.resize(recent_count);
    repeats = std::uint64_t{out.task_index()} << 24U;
  }
  [[gnu::always_inline]] void operator()(const InputRecord& record, auto& out) {
    if (notes_files) files.add(out, record.offset + record.text.size() + 1, noting_to(out));
    const auto hash = hash_of(compared, record, out);
    if (!hash) return;
    const auto [high, low] = *hash;
    Hash& before = recent[low % recent_count];
    const bool is_repeat = std::min(difference(before, *hash), difference(blank_line, *hash)) == 0;
    before[0] = high;
    before[1] = low;
    // With no branch, since a CPU cannot predict it. A repeat's position overwrites its hash.
    const std::uint64_t mask = -static_cast<std::uint64_t>(is_repeat);
    repeats += is_repeat ? 1 : 0;
    const std::size_t hash_size = sizeof(Hash) & ~mask;
    char* const to =
        bins.add(((first_bin_of_repeats + (repeats >> 12U)) & mask) | (bins.bin_of(high) & ~mask),
                 hash_size + position_size, out);
    std::memcpy(to, &high, sizeof high);
    std::memcpy(to + sizeof high, &low, sizeof low);
    store_position(to + hash_size, {out.file_index(), record.offset});
  }
  void teardown(auto& out) {
    bins.flush(out);
    files.finish(noting_to(out));
  }
};

struct WriteRepeats {
  // As it lies in a block.
  struct [[gnu::packed, gnu::may_alias]] Entry {
    std::uint64_t high;
    std::uint64_t low;
    std::array<char, position_size> position;

    Hash hash() const { return {high, low}; }
  };
  std::shared_ptr<RepeatFinder<Entry>> finder;

  void setup(mr::Task& out) {
    finder = std::make_shared<RepeatFinder<Entry>>(out, out.memory() / 8);
  }
  void operator()(std::uint64_t bin, auto& blocks, mr::ReduceOutput& out) {
    if (bin == file_ends_bin) return write_index(blocks, out);
    if (bin > file_ends_bin) return write_positions(blocks, out);
    const auto repeat = [&](const Entry& entry) {
      out.write(std::string_view(entry.position.data(), position_size));
    };
    for (const std::string_view block : blocks) {
      for (std::size_t at = 0; at < block.size(); at += sizeof(Entry))
        finder->add(*reinterpret_cast<const Entry*>(&block[at]), repeat);
    }
    finder->finish(repeat);
  }
  static void teardown(mr::ReduceOutput& out) {
    if (out.records_written() > 0)
      out.count("dropped", static_cast<std::int64_t>(out.records_written()));
  }

  static void write_positions(auto& blocks, mr::ReduceOutput& out) {
    for (const std::string_view block : blocks) {
      for (std::size_t at = 0; at < block.size(); at += position_size)
        out.write(std::string_view(&block[at], position_size));
    }
  }
  static void write_index(auto& ends, mr::ReduceOutput& out) {
    InputIndexWriter index;
    for (const std::string_view bytes : ends) {
      const auto [file, end] = position_in(bytes.data());
      index.add({file, 0}, "", end, out);
    }
    index.finish(out);
  }
};

// The form that 0.1.0 had, with a pair for each record.
mr::AnyJob find_repeats_singly(const RecordInput& input, ComparedText compared) {
  const auto emit_hash = [compared](const InputRecord& record, auto& out) mutable {
    if (const auto hash = hash_of(compared, record, out))
      out.emit(*hash, {out.file_index(), record.offset});
  };
  return input.map(mr::Job<Hash, Position>("hash"), emit_hash)
      .reduce([](const Hash& hash, auto& positions, auto& out) {
        for (bool is_first = hash != blank_line; const Position& position : positions) {
          if (std::exchange(is_first, false)) continue;
          out.write(to_bytes(position));
          out.count("dropped");
        }
      });
}

// A bin is a stretch of one file, and its records are the low bits of offsets.
constexpr unsigned stretch_bits = 19;

struct EmitOffsets {
  mr::Bins bins;

  static std::uint64_t bin_of(std::uint64_t file, std::uint64_t offset) {
    return file << 32U | offset >> stretch_bits;
  }
  void setup(auto& out) { bins.open(out); }
  void teardown(auto& out) { bins.flush(out); }
  void operator()(std::string_view positions, auto& out) {
    for (std::size_t at = 0; at < positions.size(); at += position_size) {
      const auto [file, offset] = position_in(&positions[at]);
      const auto low = static_cast<std::uint32_t>(offset % (1U << stretch_bits));
      std::memcpy(bins.add(bin_of(file, offset), sizeof low, out), &low, sizeof low);
    }
  }
};

struct WritePositions {
  std::vector<std::uint32_t> offsets;

  void operator()(std::uint64_t bin, auto& blocks, mr::ReduceOutput& out) {
    offsets.clear();
    for (const std::string_view block : blocks) {
      const std::size_t size = offsets.size();
      offsets.resize(size + block.size() / sizeof offsets[0]);
      block.copy(reinterpret_cast<char*>(offsets.data() + size), block.size());
    }
    hwy::Sorter()(offsets.data(), offsets.size(), hwy::SortAscending());
    for (const std::uint32_t low : offsets) {
      std::array<char, position_size> position;
      store_position(position.data(), {bin >> 32U, (bin & UINT32_MAX) << stretch_bits | low});
      out.write(std::string_view(position.data(), position_size));
    }
  }
};

}  // namespace

mr::AnyJob find_repeats(const RecordInput& input, const ComparedText& compared, bool notes_files) {
  return input.map(BinnedJob("hash"), EmitHashes{compared, notes_files})
      .reduce(WriteRepeats{})
      .resumes_as(find_repeats_singly(input, compared));
}

mr::Stage sort_positions(mr::Pipeline& pipeline, const mr::Stage& positions) {
  const auto job = BinnedJob("order")
                       .map_blocks(EmitOffsets{})
                       .partition_by_range()
                       .reduce(WritePositions{})
                       .resumes_as(sort_records());
  return pipeline.run(on_records_of(position_size, "order", job), {positions});
}

}  // namespace mrapp
