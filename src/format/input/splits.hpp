// How the input is cut into map tasks, and how many partitions it gets.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "base/wire.hpp"
#include "format/input/input.hpp"
#include "mr/detail/job_spec.hpp"

namespace mr::detail {

inline constexpr std::uint32_t max_map_tasks = 2'000'000;
inline constexpr std::uint32_t max_reducers = 100'000;

// The records of a file that start in [offset, offset + size).
struct Piece {
  std::uint32_t task = 0;
  std::uint32_t file = 0;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::string name;  // of a split that the reader planned; or else the AccessPoint before it
  MR_FIELDS(task, file, offset, size, name)
};

// Whether it is a range of the decompressed bytes of its file.
inline bool is_indexed(const Piece& piece, const ReaderTraits& traits) {
  return traits.opens_file && !piece.name.empty();
}
// For such a piece: the same share of the file as it is stored.
Piece stored_share(const Piece& piece, const InputFile& file);

std::uint64_t total_size(const std::vector<InputFile>& files);
// Once decompressed, going by the name of a file that has no index.
std::uint64_t estimated_size(const InputFile& file);
std::uint64_t estimated_size(const std::vector<InputFile>& files);
std::uint64_t default_split_size(std::uint64_t input_bytes, std::size_t workers);
// One for each `per_part` up to `linear_up_to`, and then by the square root, so that the files stay
// few.
std::uint32_t default_reducers(std::uint64_t input_bytes,
                               std::uint64_t per_part = usual_input_per_part,
                               double linear_up_to = 4096);

struct SplitRules {
  std::function<ReaderTraits(const InputFile&)> traits = [](auto&) { return ReaderTraits{}; };
  std::function<bool(const InputFile&)> can_split = [](auto&) { return true; };
};

// In input order. A large file is cut where its reader has planned, or else at any byte. Small
// files share a task. Where files have a placement, a task stays within what one node holds.
std::vector<Piece> make_splits(const std::vector<InputFile>& files, std::uint64_t split_size,
                               const SplitRules& rules = {});

// The estimated input bytes of each task. There is always one task, though it may be empty.
std::vector<std::uint64_t> task_sizes(const std::vector<InputFile>& files,
                                      const std::vector<Piece>& pieces);

}  // namespace mr::detail
