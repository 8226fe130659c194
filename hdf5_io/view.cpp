#include "hdf5_io/view.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "base/errors.hpp"
#include "base/fs/file.hpp"
#include "base/host/machine.hpp"
#include "base/text.hpp"
#include "hdf5_io/file_driver.hpp"
#include "hdf5_io/files.hpp"

namespace mr::detail::h5 {
namespace {

constexpr unsigned deepest_view = 8;
// A numbered series of sources ends at the first that is absent, unless one of the next few exists.
constexpr hsize_t numbers_tried_past_end = 16;

constexpr const char* other_shape = "its dataset is not of the shape that the view expects";
constexpr const char* conflict_remedy = "name the sources as the input, or read the stored numbers";

std::size_t most_open_sources() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return std::clamp<rlim_t>(limit.rlim_cur / 64, 1, 32);
}

// In a source's name, %b stands for the number of the block and %% for %.
std::string fill_in_name(std::string_view pattern, hsize_t block) {
  std::string name;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const bool escape = pattern[i] == '%' && i + 1 < pattern.size();
    if (escape) ++i;
    name += escape && pattern[i] == 'b' ? std::to_string(block) : std::string(1, pattern[i]);
  }
  return name;
}

// A regular selection that goes on for ever along one axis.
class Unlimited {
 public:
  static std::optional<Unlimited> of(hid_t space) {
    if (H5Sget_select_type(space) != H5S_SEL_HYPERSLABS ||
        check(H5Sis_regular_hyperslab(space)) == 0)
      return std::nullopt;
    Unlimited slab;
    const auto rank = static_cast<std::size_t>(check(H5Sget_simple_extent_ndims(space)));
    slab.start_ = slab.stride_ = slab.count_ = slab.block_ = std::vector<hsize_t>(rank);
    check(H5Sget_regular_hyperslab(space, slab.start_.data(), slab.stride_.data(),
                                   slab.count_.data(), slab.block_.data()));
    for (; slab.axis_ < rank; ++slab.axis_) {
      if (slab.count_[slab.axis_] == H5S_UNLIMITED || slab.block_[slab.axis_] == H5S_UNLIMITED)
        return slab;
    }
    return std::nullopt;
  }

  std::size_t axis() const { return axis_; }
  hsize_t start_of(hsize_t block) const { return start_[axis_] + block * stride_[axis_]; }

  // How many places it selects on its axis, in an array of this shape.
  hsize_t length_in(const Shape& shape) const {
    const hsize_t room = shape[axis_] - std::min<hsize_t>(shape[axis_], start_[axis_]);
    if (block_[axis_] == H5S_UNLIMITED) return room;
    return room / stride_[axis_] * block_[axis_] + std::min(room % stride_[axis_], block_[axis_]);
  }

  Handle first(hsize_t length) const {
    Handle space = empty();
    select(*space, 0, length / block_[axis_], block_[axis_]);
    select(*space, length / block_[axis_], 1, length % block_[axis_]);
    return space;
  }

  Handle block(hsize_t number) const {
    Handle space = empty();
    select(*space, number, 1, block_[axis_]);
    return space;
  }

 private:
  // The true extent comes later.
  Handle empty() const {
    const std::vector<hsize_t> ones(start_.size(), 1);
    Handle space(H5Screate_simple(static_cast<int>(ones.size()), ones.data(), nullptr));
    check(H5Sselect_none(*space));
    return space;
  }

  void select(hid_t space, hsize_t first_block, hsize_t blocks, hsize_t length) const {
    if (blocks == 0 || length == 0) return;
    Unlimited part = *this;
    part.start_[axis_] = start_of(first_block);
    part.count_[axis_] = blocks;
    part.block_[axis_] = length;
    check(H5Sselect_hyperslab(space, H5S_SELECT_OR, part.start_.data(), part.stride_.data(),
                              part.count_.data(), part.block_.data()));
  }

  std::vector<hsize_t> start_, stride_, count_, block_;
  std::size_t axis_ = 0;
};

hssize_t points_in(hid_t space) { return check(H5Sget_select_npoints(space)); }

Box bounds_of(hid_t space) {
  const auto rank = static_cast<std::size_t>(check(H5Sget_simple_extent_ndims(space)));
  if (rank == 0) return {};
  std::vector<hsize_t> low(rank);
  std::vector<hsize_t> high(rank);
  check(H5Sget_select_bounds(space, low.data(), high.data()));
  Box box{{low.begin(), low.end()}};
  for (std::size_t axis = 0; axis < rank; ++axis) box.extent.push_back(high[axis] - low[axis] + 1);
  return box;
}

bool boxes_meet(const Box& one, const Box& other) {
  for (std::size_t axis = 0; axis < one.origin.size(); ++axis) {
    if (one.origin[axis] >= other.origin[axis] + other.extent[axis] ||
        other.origin[axis] >= one.origin[axis] + one.extent[axis]) {
      return false;
    }
  }
  return true;
}

// HDF5 leaves a member that the source lacks as it finds it in memory.
bool has_members(hid_t stored, hid_t wanted) {
  const H5T_class_t kind = H5Tget_class(wanted);
  if (kind != H5Tget_class(stored)) return true;  // it converts, or fails
  if (kind == H5T_ARRAY)
    return has_members(*Handle(H5Tget_super(stored)), *Handle(H5Tget_super(wanted)));
  if (kind != H5T_COMPOUND) return true;
  // The reader asks for one member at a time.
  const int index = H5Tget_member_index(stored, member_name(wanted, 0).c_str());
  return index >= 0 &&
         has_members(*Handle(H5Tget_member_type(stored, static_cast<unsigned>(index))),
                     *Handle(H5Tget_member_type(wanted, 0)));
}

std::vector<std::size_t> long_axes(const Box& box) {
  std::vector<std::size_t> axes;
  for (std::size_t axis = 0; axis < box.extent.size(); ++axis) {
    if (box.extent[axis] > 1) axes.push_back(axis);
  }
  return axes;
}

}  // namespace

View::View(hid_t creation, std::string path, unsigned depth)
    : path_(std::move(path)), depth_(depth), creation_(creation) {
  check(H5Iinc_ref(creation));
  if (depth == deepest_view) throw Failure("its sources lead back to it, or nest more than 8 deep");
  // H5Dget_space would open the sources.
  const auto stored_shape = extent_of(*Handle(H5Pget_virtual_vspace(creation, 0)));
  shape_.assign(stored_shape.begin(), stored_shape.end());
  std::set<std::size_t> growing;
  struct Absent {
    SourceName source;
    std::size_t axis;
    hsize_t start;
  };
  std::vector<Absent> absent;
  std::size_t count = 0;
  check(H5Pget_virtual_count(creation, &count));
  for (std::size_t i = 0; i < count; ++i) {
    const auto file = text_from(
        [&](char* to, std::size_t size) { return H5Pget_virtual_filename(creation, i, to, size); });
    const auto dataset = text_from(
        [&](char* to, std::size_t size) { return H5Pget_virtual_dsetname(creation, i, to, size); });
    const auto source = [&](hsize_t block) {
      return SourceName{fill_in_name(file, block), fill_in_name(dataset, block)};
    };
    Handle to(H5Pget_virtual_vspace(creation, i));
    if (H5Sget_select_type(*to) == H5S_SEL_NONE) continue;
    Handle from(H5Pget_virtual_srcspace(creation, i));
    const auto series = Unlimited::of(*to);
    if (!series) {
      add(source(0), std::move(from), std::move(to));
      continue;
    }
    growing.insert(series->axis());
    if (const auto rows = Unlimited::of(*from)) {
      const Shape shape = open(source(0)).shape();
      if (std::ssize(shape) != H5Sget_simple_extent_ndims(*from)) fail_on(source(0), other_shape);
      add(source(0), rows->first(rows->length_in(shape)), series->first(rows->length_in(shape)));
      continue;
    }
    hsize_t block = 0;
    for (; is_there(source(block)); ++block)
      add(source(block), Handle(H5Scopy(*from)), series->block(block));
    for (hsize_t later = block + 1; later <= block + numbers_tried_past_end; ++later) {
      if (block == 0 || is_there(source(later))) open(source(block));  // which fails by name
    }
    absent.push_back({source(block), series->axis(), series->start_of(block)});
  }
  for (const std::size_t axis : growing) {
    shape_[axis] = 0;
    for (const Mapping& each : mappings_) {
      shape_[axis] = std::max(shape_[axis], each.bounds.origin[axis] + each.bounds.extent[axis]);
    }
  }
  for (const Absent& each : absent) {
    if (each.start < shape_[each.axis]) open(each.source);  // another series goes on past it
  }
  if (growing.empty()) return;
  for (const Mapping& each : mappings_) check(H5Sextent_copy(*each.to, *space_of(shape_)));
}

void View::add(SourceName source, Handle from, Handle to) {
  if (points_in(*to) == 0) return;
  Box bounds = bounds_of(*to);
  mappings_.push_back({std::move(source), std::move(from), std::move(to), std::move(bounds)});
}

// The places that HDF5 tries, in its order.
std::optional<std::string> View::find_file(const std::string& name) const {
  if (name == ".") return path_;
  const bool absolute = name.starts_with('/');
  if (absolute && exists(name)) return name;
  std::vector<std::filesystem::path> directories;
  const std::string prefixes = environment("HDF5_VDS_PREFIX").value_or("");
  std::istringstream list(prefixes);
  for (std::string each; std::getline(list, each, ':');) {
    if (!each.empty()) directories.emplace_back(each);
  }
  constexpr std::string_view origin = "${ORIGIN}";
  if (prefixes.starts_with(origin))
    directories.emplace_back(parent_of(path_) + '/' + prefixes.substr(origin.size()));
  std::error_code unused;
  directories.insert(directories.end(), {std::filesystem::path(path_).parent_path(), "",
                                         std::filesystem::canonical(path_, unused).parent_path()});
  for (const auto& directory : directories) {
    const std::string path =
        path_named(directory / (absolute ? name.substr(name.rfind('/') + 1) : name));
    if (exists(path)) return path;
  }
  return std::nullopt;
}

bool View::is_there(const SourceName& source) const {
  const auto path = find_file(source.file);
  if (!path) return false;
  try {
    return H5Lexists(*open_file(*path), source.dataset.c_str(), H5P_DEFAULT) > 0;
  } catch (const Failure& failure) {
    fail_on(source, failure.what());
  }
}

void View::fail_on(const SourceName& source, const std::string& why) const {
  throw SourceFailure(
      fmt::format("its source {}: {}", quote(find_file(source.file).value_or(source.file)), why));
}

Dataset& View::open(const SourceName& source) {
  const auto found = std::ranges::find(open_, source, &OpenSource::name);
  if (found != open_.end()) {
    open_.splice(open_.begin(), open_, found);
    return *found->dataset;
  }
  std::uint64_t cached = 0;
  for (const OpenSource& each : open_) cached += each.dataset->cache_bytes();
  for (; cached >= cache_limit || open_.size() >= most_open_sources(); open_.pop_back()) {
    cached -= open_.back().dataset->cache_bytes();
  }
  const auto path = find_file(source.file);
  if (!path)
    fail_on(source, "it is missing; if it has moved, name its directory in HDF5_VDS_PREFIX");
  try {
    open_.push_front(
        {source, std::make_unique<Dataset>(*open_file(*path), source.dataset, depth_ + 1)});
  } catch (const Failure& failure) {
    fail_on(source, failure.what());
  }
  return *open_.front().dataset;
}

Handle View::selection_in(const Dataset& source, const Mapping& mapping) const {
  const Handle whole = space_of(source.shape());
  const bool all = H5Sget_select_type(*mapping.from) == H5S_SEL_ALL;
  if (!all && H5Sget_simple_extent_ndims(*mapping.from) != std::ssize(source.shape()))
    fail_on(mapping.source, other_shape);
  Handle selection(H5Scopy(all ? *whole : *mapping.from));
  if (!all) check(H5Sextent_copy(*selection, *whole));
  if (points_in(*selection) != points_in(*mapping.to) || check(H5Sselect_valid(*selection)) == 0) {
    fail_on(mapping.source, other_shape);
  }
  return selection;
}

Shape View::chunk() {
  Shape chunk(shape_.size(), 1);
  if (mappings_.empty()) return chunk;
  const Mapping& mapping = mappings_[0];
  const Dataset& source = open(mapping.source);
  const auto from = long_axes(bounds_of(*selection_in(source, mapping)));
  const auto to = long_axes(mapping.bounds);
  if (from.size() != to.size()) return chunk;  // reshaped, so no box of the view is a chunk
  for (std::size_t i = 0; i < to.size(); ++i) {
    chunk[to[i]] = std::min(source.chunk()[from[i]], mapping.bounds.extent[to[i]]);
  }
  return chunk;
}

Encoding View::adopt_encoding(hid_t type) {
  const auto own = number_type_of(type);
  if (mappings_.empty() || !own) return {};
  Encoding encoding = open(mappings_[0].source).encoding();
  adopted_ = encoding;
  if (encoding.unsigned_size == 0 || *own == NumberType{false, true, encoding.unsigned_size})
    return encoding;
  conflict_ = fmt::format("its source {} is _Unsigned, and the view has another type; {}",
                          quote(mappings_[0].source.file), conflict_remedy);
  return {};
}

void View::compare_encoding(const Dataset& source, const Mapping& mapping) {
  if (!adopted_ || !conflict_.empty()) return;
  conflict_ =
      source.encoding() == *adopted_
          ? source.encoding_conflict()
          : fmt::format(
                "its sources {} and {} mark missing numbers or pack numbers in different ways; {}",
                quote(mappings_[0].source.file), quote(mapping.source.file), conflict_remedy);
}

void View::add_files(std::set<std::string>& files) {
  for (const Mapping& mapping : mappings_) {
    Dataset& source = open(mapping.source);
    selection_in(source, mapping);
    try {
      source.add_files(files);
    } catch (const Failure& failure) {
      fail_on(mapping.source, failure.what());
    }
  }
}

void View::read(hid_t type, hid_t memory_space, hid_t file_space, void* to) {
  // What no source covers has the view's fill value.
  std::vector<std::byte> fill(H5Tget_size(type));
  H5D_fill_value_t status{};
  check(H5Pfill_value_defined(*creation_, &status));
  if (status == H5D_FILL_VALUE_USER_DEFINED)
    check(H5Pget_fill_value(*creation_, type, fill.data()));
  check(H5Dfill(fill.data(), type, to, type, memory_space));

  const Box wanted = bounds_of(file_space);
  for (const Mapping& mapping : mappings_) {
    if (!boxes_meet(mapping.bounds, wanted)) continue;
    const Handle in_memory(H5Sselect_project_intersection(file_space, memory_space, *mapping.to));
    if (points_in(*in_memory) == 0) continue;
    Dataset& source = open(mapping.source);
    if (!has_members(source.type(), type))
      fail_on(mapping.source, "it lacks the member that is read");
    const Handle all = selection_in(source, mapping);
    const Handle in_source(points_in(*all) == 1
                               ? H5Scopy(*all)
                               : H5Sselect_project_intersection(*mapping.to, *all, file_space));
    try {
      source.read(type, *in_memory, *in_source, to);
    } catch (const Failure& failure) {
      fail_on(mapping.source, failure.what());
    }
    compare_encoding(source, mapping);
  }
}

}  // namespace mr::detail::h5
