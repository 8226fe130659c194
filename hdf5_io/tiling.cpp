#include "hdf5_io/tiling.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

namespace mr::detail::h5 {
namespace {

Shape cell_at(std::uint64_t index, const Shape& shape) {
  Shape cell(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) {
    cell[axis] = index % shape[axis];
  }
  return cell;
}

}  // namespace

std::uint64_t cells_in(const Shape& shape, std::size_t axis) {
  return std::accumulate(shape.begin() + static_cast<std::ptrdiff_t>(axis), shape.end(),
                         std::uint64_t{1}, std::multiplies{});
}

std::uint64_t row_major_index(const Shape& cell, const Shape& shape) {
  std::uint64_t index = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) index = index * shape[axis] + cell[axis];
  return index;
}

Tiling::Tiling(Shape shape, Shape chunk, std::uint64_t cell_bytes)
    : shape_(std::move(shape)),
      tile_(std::move(chunk)),
      tiles_(shape_.size()),
      cell_bytes_(cell_bytes),
      block_cells_(std::max<std::uint64_t>(dataset_block_bytes / cell_bytes, 1)) {
  const auto clip = [&](std::size_t axis) {
    if (axis > 0) tile_[axis] = std::min(tile_[axis], shape_[axis]);
  };
  for (std::size_t axis = 0; axis < shape_.size(); ++axis) clip(axis);
  // Small chunks are joined until they fill a block.
  for (std::size_t axis = shape_.size(); axis-- > 0;) {
    tile_[axis] *= std::max<std::uint64_t>(block_cells_ / cells_in(tile_), 1);
    clip(axis);
    tiles_[axis] = (shape_[axis] + tile_[axis] - 1) / tile_[axis];
  }
}

std::uint64_t Tiling::tile_at(std::uint64_t offset) const {
  const std::uint64_t tiles = cells_in(tiles_);
  if (tiles == 0) return 0;
  // With one axis these are the true offsets. With more, many tiles are cut short by an edge.
  const std::uint64_t spacing = shape_.size() == 1 ? tile_[0] * cell_bytes_ : bytes() / tiles;
  return std::min((offset + spacing - 1) / spacing, tiles);
}

Box Tiling::tile(std::uint64_t number) const {
  Box box{cell_at(number, tiles_), tile_};
  for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
    box.origin[axis] *= tile_[axis];
    box.extent[axis] = std::min(tile_[axis], shape_[axis] - box.origin[axis]);
  }
  return box;
}

Box Tiling::block(const Box& tile, std::uint64_t cell) const {
  Box box{cell_at(cell, tile.extent), tile.extent};
  std::size_t axis = 0;
  for (; cells_in(tile.extent, axis + 1) > block_cells_; ++axis) box.extent[axis] = 1;
  box.extent[axis] = std::min(block_cells_ / cells_in(tile.extent, axis + 1),
                              tile.extent[axis] - box.origin[axis]);
  std::ranges::transform(box.origin, tile.origin, box.origin.begin(), std::plus{});
  return box;
}

}  // namespace mr::detail::h5
