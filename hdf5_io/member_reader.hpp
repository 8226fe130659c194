#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "hdf5_io/dataset.hpp"

namespace mr::detail::h5 {

using Storage = std::unique_ptr<std::byte[]>;

// The numbers of a dataset, or of one member of a compound dataset, a block at a time. It reads
// whole chunks and keeps them, so that each is decompressed once. The caller holds a Lock.
class MemberReader {
 public:
  MemberReader(Dataset& dataset, std::string_view member);

  bool holds_integers() const;
  void move_to(const Box& tile, const Box& block);

  // Of the block. Each result lasts as long as `storage`, and until the next move to another block.
  std::size_t count() const { return count_; }
  const void* stored(NumberType type, Storage& storage) const;
  const void* decoded(NumberType type, Storage& storage) const;
  std::span<const bool> missing(Storage& storage) const;

 private:
  struct Picked {
    Handle item;    // the type in memory that takes just this member out of a stored item
    Handle number;  // what that is made of, as it is stored
    NumberType native;
  };
  static Picked pick(hid_t stored, std::string_view member);
  const Encoding& encoding() const;

  Dataset& dataset_;
  Picked picked_;
  std::size_t item_bytes_;

  std::vector<std::byte> held_;  // some rows of one tile
  Shape tile_origin_;
  std::uint64_t first_row_ = 0;
  std::uint64_t end_row_ = 0;
  const std::byte* numbers_ = nullptr;
  std::size_t count_ = 0;
};

}  // namespace mr::detail::h5
