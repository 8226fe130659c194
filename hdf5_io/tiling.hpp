// How an array is cut. A tile is a box of whole chunks, and is never shared by two splits. A block
// is what one call of map gets: a box within a tile, whose cells follow each other there.
#pragma once

#include <cstdint>
#include <vector>

#include "base/buffer.hpp"

namespace mr::detail::h5 {

using Shape = std::vector<std::uint64_t>;

// The product of the dimensions from `axis` on.
std::uint64_t cells_in(const Shape& shape, std::size_t axis = 0);
// The place of a cell in row-major order.
std::uint64_t row_major_index(const Shape& cell, const Shape& shape);

struct Box {
  Shape origin;
  Shape extent;
};

// A block is this large, or one cell. It does not depend on --memory, since map can see it.
inline constexpr std::uint64_t dataset_block_bytes = 128 * KiB;

class Tiling {
 public:
  Tiling() = default;
  Tiling(Shape shape, Shape chunk, std::uint64_t cell_bytes);

  const Shape& shape() const { return shape_; }
  // The length that splits divide.
  std::uint64_t bytes() const { return cells_in(shape_) * cell_bytes_; }
  // The number of the first tile that starts at this offset or later.
  std::uint64_t tile_at(std::uint64_t offset) const;
  Box tile(std::uint64_t number) const;
  // The block that starts `cell` cells into the tile.
  Box block(const Box& tile, std::uint64_t cell) const;

 private:
  Shape shape_;
  Shape tile_;
  Shape tiles_;  // along each axis
  std::uint64_t cell_bytes_ = 1;
  std::uint64_t block_cells_ = 1;
};

}  // namespace mr::detail::h5
