#include "hdf5_io/member_reader.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/text.hpp"
#include "hdf5_io/files.hpp"
#include "hdf5_io/view.hpp"

namespace mr::detail::h5 {
namespace {

H5T_conv_ret_t refuse_loss(H5T_conv_except_t /*kind*/, hid_t /*from*/, hid_t /*to*/,
                           void* /*number*/, void* /*result*/, void* /*context*/) {
  return H5T_CONV_ABORT;
}

// The numbers as the type `to`: themselves, or a copy in `storage`, where they may be already.
const void* convert_numbers(const void* numbers, std::size_t count, hid_t from, NumberType to,
                            Storage& storage) {
  if (count == 0 || check(H5Tequal(from, native_type(to))) > 0) return numbers;
  const std::size_t size = H5Tget_size(from);
  if (numbers != storage.get()) {
    Storage copy = std::make_unique_for_overwrite<std::byte[]>(count * std::max(size, to.size));
    std::memcpy(copy.get(), numbers, count * size);
    storage = std::move(copy);
  }
  const Handle transfer(H5Pcreate(H5P_DATASET_XFER));
  if (!to.is_float) check(H5Pset_type_conv_cb(*transfer, refuse_loss, nullptr));
  if (H5Tconvert(from, native_type(to), count, storage.get(), nullptr, *transfer) < 0) {
    throw Failure("a number does not fit the type that map asked for");
  }
  return storage.get();
}

template <class Float>
void put_nans(void* numbers, std::span<const bool> missing) {
  auto* const floats = static_cast<Float*>(numbers);
  for (std::size_t i = 0; i < missing.size(); ++i) floats[i] = missing[i] ? Float{NAN} : floats[i];
}

}  // namespace

MemberReader::Picked MemberReader::pick(hid_t stored, std::string_view member) {
  const H5T_class_t kind = H5Tget_class(stored);
  if (kind == H5T_ARRAY) {
    std::vector<hsize_t> shape(static_cast<std::size_t>(check(H5Tget_array_ndims(stored))));
    check(H5Tget_array_dims2(stored, shape.data()));
    Picked inner = pick(*Handle(H5Tget_super(stored)), member);
    return {
        Handle(H5Tarray_create2(*inner.item, static_cast<unsigned>(shape.size()), shape.data())),
        std::move(inner.number), inner.native};
  }
  if (kind != H5T_COMPOUND) {
    if (!member.empty()) throw Failure("there is no member " + quote(member));
    const auto native = number_type_of(stored);
    if (!native) throw Failure("the dataset does not hold numbers");
    Handle number(kind == H5T_ENUM ? H5Tget_super(stored) : H5Tcopy(stored));
    return {Handle(H5Tcopy(*number)), std::move(number), *native};
  }
  std::vector<std::string> names;
  for (unsigned i = 0; i < static_cast<unsigned>(check(H5Tget_nmembers(stored))); ++i) {
    const std::string& name = names.emplace_back(member_name(stored, i));
    if (member != name && !member.starts_with(name + '.')) continue;
    Picked inner = pick(*Handle(H5Tget_member_type(stored, i)),
                        member.substr(std::min(name.size() + 1, member.size())));
    Handle type(H5Tcreate(H5T_COMPOUND, H5Tget_size(*inner.item)));
    check(H5Tinsert(*type, name.c_str(), 0, *inner.item));
    return {std::move(type), std::move(inner.number), inner.native};
  }
  throw Failure(
      fmt::format("the dataset is compound; name one of its members: {}", fmt::join(names, ", ")));
}

MemberReader::MemberReader(Dataset& dataset, std::string_view member)
    : dataset_(dataset),
      picked_(pick(dataset.type(), member)),
      item_bytes_(H5Tget_size(*picked_.item)) {}

bool MemberReader::holds_integers() const {
  return !picked_.native.is_float && !dataset_.encoding().is_packed();
}

void MemberReader::move_to(const Box& tile, const Box& block) {
  const std::uint64_t first = block.origin[0];
  const std::uint64_t end = first + block.extent[0];
  const std::uint64_t row_bytes = cells_in(tile.extent, 1) * item_bytes_;
  if (tile.origin != tile_origin_ || first < first_row_ || first >= end_row_) {
    tile_origin_ = tile.origin;
    first_row_ = end_row_ = first;
  }
  if (end > end_row_) {
    // What is held of this block stays, and the rest is read up to the end of a chunk.
    const std::uint64_t kept = (end_row_ - first) * row_bytes;
    if (kept > 0) std::memmove(held_.data(), held_.data() + (first - first_row_) * row_bytes, kept);
    first_row_ = first;
    const std::uint64_t chunk = dataset_.chunk()[0];
    Box box = tile;
    box.origin[0] = end_row_;
    box.extent[0] =
        std::min((end + chunk - 1) / chunk * chunk, tile.origin[0] + tile.extent[0]) - end_row_;
    held_.resize(kept + box.extent[0] * row_bytes);
    if (row_bytes > 0) {
      dataset_.read(*picked_.item, *select_box(box.extent, {Shape(box.extent.size()), box.extent}),
                    *select_box(dataset_.shape(), box), held_.data() + kept);
    }
    end_row_ += box.extent[0];
  }
  Shape corner = block.origin;
  std::ranges::transform(corner, tile.origin, corner.begin(), std::minus{});
  corner[0] = first - first_row_;
  numbers_ = held_.data() + row_major_index(corner, tile.extent) * item_bytes_;
  count_ = cells_in(block.extent) * item_bytes_ / H5Tget_size(*picked_.number);
}

const void* MemberReader::stored(NumberType type, Storage& storage) const {
  return convert_numbers(numbers_, count_, *picked_.number, type, storage);
}

const Encoding& MemberReader::encoding() const {
  const std::string conflict = dataset_.encoding_conflict();
  if (!conflict.empty()) throw SourceFailure(conflict);
  return dataset_.encoding();
}

std::span<const bool> MemberReader::missing(Storage& storage) const {
  storage = std::make_unique_for_overwrite<std::byte[]>(count_);
  auto* const flags = reinterpret_cast<bool*>(storage.get());
  Storage native;
  encoding().find_missing(encoding().viewed(picked_.native), stored(picked_.native, native), count_,
                          flags);
  return {flags, count_};
}

const void* MemberReader::decoded(NumberType type, Storage& storage) const {
  const Encoding& rules = encoding();
  if (rules.is_plain() || count_ == 0) return stored(type, storage);
  Storage native;
  const void* const numbers = stored(picked_.native, native);
  NumberType held = rules.viewed(picked_.native);
  const auto flags = std::make_unique_for_overwrite<bool[]>(count_);
  const bool any_missing = rules.find_missing(held, numbers, count_, flags.get());
  if (any_missing && !type.is_float) {
    throw Failure(
        "a number is missing, which no integer can show; use get<double>(), or stored<T>() with "
        "missing()");
  }
  storage = std::make_unique_for_overwrite<std::byte[]>(
      count_ * std::max({held.size, type.size, sizeof(double)}));
  if (rules.is_packed()) {
    rules.unpack(held, numbers, count_, reinterpret_cast<double*>(storage.get()));
    held = number_type<double>();
  } else {
    std::memcpy(storage.get(), numbers, count_ * held.size);
  }
  convert_numbers(storage.get(), count_, native_type(held), type, storage);
  if (any_missing) {
    (type.size == 4   ? put_nans<float>
     : type.size == 8 ? put_nans<double>
                      : put_nans<long double>)(storage.get(), {flags.get(), count_});
  }
  return storage.get();
}

}  // namespace mr::detail::h5
