#include "hdf5_io/dataset.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/errors.hpp"
#include "base/fs/file.hpp"
#include "base/text.hpp"
#include "hdf5_io/file_driver.hpp"
#include "hdf5_io/files.hpp"
#include "hdf5_io/view.hpp"

namespace mr::detail::h5 {
namespace {

void require_filters(hid_t creation, const std::string& dataset) {
  for (int i = 0; i < check(H5Pget_nfilters(creation)); ++i) {
    std::array<char, 256> name{};
    std::size_t values = 0;
    const H5Z_filter_t id =
        check(H5Pget_filter2(creation, static_cast<unsigned>(i), nullptr, &values, nullptr,
                             name.size(), name.data(), nullptr));
    if (H5Zfilter_avail(id) > 0) continue;
    throw Failure(
        fmt::format("{} needs the HDF5 filter {} ({}), which is not installed; add its "
                    "plugin to HDF5_PLUGIN_PATH",
                    quote(dataset), quote(name.data()), id));
  }
}

// netCDF renames a variable that has the name of a dimension and is not its coordinate.
std::string stored_name(hid_t file, const std::string& name) {
  const std::string renamed = std::string(name).insert(name.rfind('/') + 1, "_nc4_non_coord_");
  return H5Lexists(file, renamed.c_str(), H5P_DEFAULT) > 0 ? renamed : name;
}

}  // namespace

std::string list_datasets(hid_t file) {
  constexpr std::size_t most_listed = 40;
  std::vector<std::string> names;
  const auto note = [](hid_t group, const char* name, const H5L_info_t*, void* list) -> herr_t {
    auto& found = *static_cast<std::vector<std::string>*>(list);
    const hid_t dataset = H5Dopen2(group, name, H5P_DEFAULT);
    if (dataset < 0) return 0;
    H5Dclose(dataset);
    found.push_back(found.size() == most_listed ? "..." : quote(std::string("/") + name));
    return found.size() > most_listed ? 1 : 0;
  };
  H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, note, &names);
  return names.empty() ? "it has none" : fmt::format("it has {}", fmt::join(names, ", "));
}

Handle Dataset::open(hid_t file, const std::string& name) {
  struct Links {
    std::set<std::string>& files;
    std::string last_target;
  } links{files_};
  const auto follow = [](const char* parent, const char*, const char* child, const char*, unsigned*,
                         hid_t, void* data) -> herr_t {
    static_cast<Links*>(data)->files.insert(path_named(parent));
    static_cast<Links*>(data)->last_target = child;
    return 0;
  };
  const Handle access(H5Pcreate(H5P_DATASET_ACCESS));
  check(H5Pset_elink_cb(*access, follow, &links));
  check(H5Pset_elink_fapl(*access, *file_access(path_of(file))));
  check(H5Pset_chunk_cache(*access, 10007, cache_bytes_, H5D_CHUNK_CACHE_W0_DEFAULT));
  const hid_t found = H5Dopen2(file, stored_name(file, name).c_str(), *access);
  if (found >= 0) return Handle(found);
  const std::string cause = last_error();
  if (!links.last_target.empty()) {
    throw Failure(fmt::format("{} is a link into {}, and cannot be opened there ({})", quote(name),
                              quote(links.last_target), cause));
  }
  throw Failure("there is no dataset " + quote(name) + "; " + list_datasets(file));
}

Dataset::Dataset(hid_t file, const std::string& name, unsigned depth)
    : handle_(open(file, name)), type_(H5Tcopy(**handle_)) {
  const hid_t dataset = **handle_;  // NOLINT(bugprone-unchecked-optional-access): just set
  const std::string path = path_of(dataset);
  files_.insert(path);
  if (is_bare_dimension(dataset))
    throw Failure(quote(name) + " is a netCDF dimension, which holds no numbers");
  encoding_ = read_encoding(dataset, *type_, ignored_attributes_);

  const Handle creation(H5Dget_create_plist(dataset));
  require_filters(*creation, name);
  std::size_t mappings = 0;
  if (H5Pget_layout(*creation) == H5D_VIRTUAL) check(H5Pget_virtual_count(*creation, &mappings));
  if (mappings > 0) {
    handle_.reset();
    view_ = std::make_unique<View>(*creation, path, depth);
    shape_ = view_->shape();
    chunk_ = view_->chunk();
    if (encoding_.is_plain()) encoding_ = view_->adopt_encoding(*type_);
    return;
  }
  const auto shape = shape_of(dataset);
  shape_.assign(shape.begin(), shape.end());
  add_external_storage(dataset, *creation);
  std::vector<hsize_t> chunk(shape.size(), 1);
  if (H5Pget_layout(*creation) == H5D_CHUNKED) {
    check(H5Pget_chunk(*creation, static_cast<int>(chunk.size()), chunk.data()));
  }
  chunk_.assign(chunk.begin(), chunk.end());

  // The reader asks for whole chunks, so HDF5 need keep none. But it asks for each member of a
  // compound in turn, and the chunks of a view's sources need not line up.
  if (H5Pget_layout(*creation) != H5D_CHUNKED ||
      (depth == 0 && H5Tget_class(*type_) != H5T_COMPOUND))
    return;
  const std::uint64_t chunk_bytes = cells_in(chunk_) * H5Tget_size(*type_);
  std::uint64_t row_of_chunks = chunk_bytes;
  for (std::size_t axis = 1; axis < shape_.size(); ++axis) {
    row_of_chunks *= (shape_[axis] + chunk_[axis] - 1) / chunk_[axis];
  }
  const std::uint64_t wanted = std::max(chunk_bytes, std::min(row_of_chunks, View::cache_limit));
  if (wanted <= cache_bytes_) return;
  cache_bytes_ = wanted;
  handle_.reset();
  handle_.emplace(open(file, name));
}

Dataset::~Dataset() = default;

// HDF5 reads zeros past the end of such a file.
void Dataset::add_external_storage(hid_t dataset, hid_t creation) {
  const int count = check(H5Pget_external_count(creation));
  if (count == 0) return;
  const Handle access(H5Dget_access_plist(dataset));
  const std::filesystem::path prefix =
      text_from([&](char* to, std::size_t size) { return H5Pget_efile_prefix(*access, to, size); });
  std::uint64_t left = cells_in(shape_) * H5Tget_size(*type_);
  for (unsigned i = 0; i < static_cast<unsigned>(count) && left > 0; ++i) {
    std::array<char, 4097> name{};
    off_t offset = 0;
    hsize_t size = 0;
    check(H5Pget_external(creation, i, name.size() - 1, name.data(), &offset, &size));
    const std::uint64_t used = std::min<std::uint64_t>(size, left);
    const std::string path = prefix / name.data();
    const auto status = find_status(path);
    if (!status || status->size < static_cast<std::uint64_t>(offset) + used) {
      throw Failure(fmt::format(
          "its numbers are kept in {}, which is {}", quote(path),
          status ? "cut short" : "missing; HDF5_EXTFILE_PREFIX can name its directory"));
    }
    files_.insert(path);
    left -= used;
  }
}

std::string Dataset::encoding_conflict() const { return view_ ? view_->encoding_conflict() : ""; }

void Dataset::add_files(std::set<std::string>& files) {
  files.insert(files_.begin(), files_.end());
  if (view_) view_->add_files(files);
}

void Dataset::read(hid_t type, hid_t memory_space, hid_t file_space, void* to) {
  if (!handle_) return view_->read(type, memory_space, file_space, to);
  check(H5Dread(**handle_, type, memory_space, file_space, H5P_DEFAULT, to));
}

}  // namespace mr::detail::h5
