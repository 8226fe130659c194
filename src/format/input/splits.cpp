#include "format/input/splits.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/buffer.hpp"
#include "base/errors.hpp"
#include "base/fs/file_system.hpp"
#include "base/text.hpp"
#include "format/codec/archive.hpp"
#include "format/codec/compression.hpp"

namespace mr::detail {
namespace {

constexpr std::uint64_t usual_split = 64 * MiB;
// Splits grow once there would be more, since each costs rank 0 and every reduce a little.
constexpr std::uint64_t most_default_splits = 200'000;
constexpr std::size_t max_files_per_task = 4096;

std::uint64_t divide_up(std::uint64_t amount, std::uint64_t unit) {
  return amount / unit + (amount % unit != 0 ? 1 : 0);
}

// The first of the fewest equal shares that are no larger than `most`.
std::uint64_t even_share(std::uint64_t amount, std::uint64_t most) {
  return divide_up(amount, divide_up(amount, most));
}

}  // namespace

Piece stored_share(const Piece& piece, const InputFile& file) {
  const auto stored = [&](std::uint64_t offset) {
    return static_cast<std::uint64_t>(__uint128_t{offset} * file.size / file.length);
  };
  return {piece.task, piece.file, stored(piece.offset),
          stored(piece.offset + piece.size) - stored(piece.offset)};
}

std::uint64_t total_size(const std::vector<InputFile>& files) {
  std::uint64_t total = 0;
  for (const auto& file : files) total += file.extent();
  return total;
}

std::uint64_t estimated_size(const InputFile& file) {
  constexpr std::uint64_t usual_ratio = 4;
  const bool compressed = compression_by_name(file.path) != Compression::plain ||
                          archive_by_name(file.path) == ArchiveFormat::zip;
  return file.extent() * (compressed && !file.raw && file.length == 0 ? usual_ratio : 1);
}

std::uint64_t estimated_size(const std::vector<InputFile>& files) {
  std::uint64_t total = 0;
  for (const auto& file : files) total += estimated_size(file);
  return total;
}

std::uint64_t default_split_size(std::uint64_t input_bytes, std::size_t workers) {
  constexpr std::uint64_t tasks_per_worker = 4;
  // Whole rounds of equal tasks, so that the workers finish together.
  const std::uint64_t largest = std::max(usual_split, input_bytes / most_default_splits);
  const std::uint64_t rounds =
      std::max(tasks_per_worker, divide_up(input_bytes, workers * largest));
  return std::max<std::uint64_t>(divide_up(input_bytes, workers * rounds), 64 * KiB);
}

std::uint32_t default_reducers(std::uint64_t input_bytes, std::uint64_t per_part,
                               double linear_up_to) {
  const auto units = static_cast<double>(divide_up(input_bytes, per_part));
  return static_cast<std::uint32_t>(std::clamp(
      std::min(units, std::ceil(std::sqrt(linear_up_to * units))), 1.0, 1.0 * max_reducers));
}

std::vector<Piece> make_splits(const std::vector<InputFile>& files, std::uint64_t split_size,
                               const SplitRules& rules) {
  const auto refuse_too_many = [] {
    refuse(fmt::format("the input would make more than {} map tasks; give a larger --split-size",
                       format_count(max_map_tasks)));
  };
  if (split_size < divide_up(total_size(files), max_map_tasks)) refuse_too_many();
  std::vector<Piece> pieces;
  std::uint32_t task = 0;
  std::uint64_t room = split_size;
  std::size_t files_in_task = 0;
  std::vector<std::string> homes;  // of all of the task so far
  const auto end_task = [&] {
    if (files_in_task > 0 && ++task == max_map_tasks) refuse_too_many();
    room = split_size;
    files_in_task = 0;
  };
  const auto add = [&](Piece piece, std::uint64_t weight, bool joins_last = false) {
    pieces.push_back(std::move(piece));
    room -= std::min(room, weight);
    if (!joins_last) ++files_in_task;
  };
  for (std::uint32_t index = 0; index < files.size(); ++index) {
    const InputFile& file = files[index];
    const ReaderTraits traits = rules.traits(file);
    if (file.extent() == 0 && !traits.visits_empty_files) continue;
    const bool other_input = !pieces.empty() && files[pieces.back().file].input != file.input;
    if (traits.one_file_per_task || other_input || room == 0 ||
        files_in_task == max_files_per_task) {
      end_task();
    }
    if (file.splits) {
      // The pieces of a compressed file are joined later, and count as one file.
      const bool is_indexed = traits.opens_file;
      if (is_indexed && file.extent() <= split_size && file.extent() > room) end_task();
      std::uint64_t offset = 0;
      for (const auto& [name, size] : *file.splits) {
        const bool joins_last = is_indexed && offset > 0 && size <= room;
        if (size > room || (files_in_task == max_files_per_task && !joins_last)) end_task();
        add({task, index, std::exchange(offset, offset + size), size, name}, size, joins_last);
      }
      continue;
    }
    // A small file is never cut, which saves opening it to see whether it can be.
    const bool large = file.extent() > split_size / 4;
    const bool whole = !large || !rules.can_split(file);
    if (whole && large && estimated_size(file) > room) end_task();
    std::uint64_t offset = 0;
    do {
      if (room == 0) end_task();
      std::uint64_t size = whole ? file.extent() : file.extent() - offset;
      if (const auto placed = size > 0 ? placement_of(file, offset) : std::nullopt) {
        const auto& nodes = placed->nodes;
        std::erase_if(homes,
                      [&](const auto& node) { return !std::ranges::binary_search(nodes, node); });
        if (!whole) size = even_share(std::min(size, placed->size), split_size);
        if (homes.empty() || size > room) end_task();
        if (files_in_task == 0) homes = nodes;
      }
      if (!whole) size = std::min(size, room);
      add({task, index, offset, size}, whole ? estimated_size(file) : size);
      offset += size;
    } while (offset < file.extent());
  }
  return pieces;
}

std::vector<std::uint64_t> task_sizes(const std::vector<InputFile>& files,
                                      const std::vector<Piece>& pieces) {
  std::vector<std::uint64_t> sizes(pieces.empty() ? 1 : pieces.back().task + 1);
  for (const Piece& piece : pieces) {
    const InputFile& file = files[piece.file];
    sizes[piece.task] += piece.size == file.extent() ? estimated_size(file) : piece.size;
  }
  return sizes;
}

}  // namespace mr::detail
