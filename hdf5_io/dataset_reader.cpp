#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdio>
#include <list>
#include <map>
#include <set>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "hdf5_io/dataset.hpp"
#include "hdf5_io/files.hpp"
#include "hdf5_io/member_reader.hpp"
#include "hdf5_io/view.hpp"

namespace mr {
namespace detail {

// The datasets of one file, which have the same number of rows, and a place in them.
class OpenDatasets {
 public:
  OpenDatasets(std::string path, std::vector<std::string> names, Cut cut)
      : path_(std::move(path)), names_(std::move(names)) {
    const h5::Lock lock;
    try {
      const h5::Handle file = h5::open_file(path_);
      if (names_.empty())
        throw h5::Failure("name a dataset, as in FILE:/name; " + h5::list_datasets(*file));
      for (const std::string& name : names_) add(*file, name);
    } catch (const h5::Failure& failure) {
      datasets_.clear();
      throw Fatal(describe(failure));
    }
    choose_tiling(cut);
  }
  OpenDatasets(const OpenDatasets&) = delete;
  OpenDatasets& operator=(const OpenDatasets&) = delete;
  ~OpenDatasets() {
    const h5::Lock lock;
    members_.clear();
    datasets_.clear();
  }

  // Whether it can serve another split, which saves opening a view's sources again.
  bool serves(const std::string& path, const std::vector<std::string>& names) const {
    return !failed_ && path == path_ && names == names_;
  }
  std::uint64_t bytes() const { return tiling_.bytes(); }
  std::size_t count() const { return datasets_.size(); }
  const std::string& name(std::size_t dataset) const { return names_.at(dataset); }
  const h5::Shape& shape(std::size_t dataset) const { return datasets_.at(dataset)->shape(); }
  h5::Box block(std::size_t dataset) const { return whole_rows(block_, dataset); }

  Dependencies dependencies() {
    const h5::Lock lock;
    std::set<std::string> files;
    std::set<std::string> methods;
    for (const auto& dataset : datasets_) {
      try {
        dataset->add_files(files);
      } catch (const h5::Failure& failure) {
        throw Fatal(describe(failure));
      }
      files.erase(path_);
      if (dataset->is_virtual() || !files.empty()) methods.insert("with every source checked");
      if (!dataset->encoding().is_plain()) methods.insert("with netCDF's attributes applied");
    }
    if (cuts_rows()) methods.insert("cut on every axis");
    return {{files.begin(), files.end()}, fmt::to_string(fmt::join(methods, ", "))};
  }

  // Once for each attribute, however many files have it.
  void tell_of_ignored_attributes() const {
    const h5::Lock lock;
    static std::set<std::string> told;
    for (std::size_t i = 0; i < count(); ++i) {
      for (const std::string& attribute : datasets_[i]->ignored_attributes()) {
        if (!told.insert(attribute).second) continue;
        fmt::print(stderr,
                   "the attribute {} of {} is ignored, since it does not fit the dataset's type\n",
                   attribute, quote(path_ + ':' + names_[i]));
      }
    }
  }

  void start(Cursor& in) {
    tile_number_ = tiling_.tile_at(in.begin());
    end_tile_ = tiling_.tile_at(in.end());
    cell_ = 0;
    if (tile_number_ < end_tile_) require_memory(in);
  }

  bool next_block(Cursor& in, std::uint64_t& first, std::size_t& size) {
    results_.clear();
    if (tile_number_ >= end_tile_) return false;
    if (cell_ == 0) tile_ = tiling_.tile(tile_number_);
    block_ = tiling_.block(tile_, cell_);
    cell_ += h5::cells_in(block_.extent);
    if (cell_ == h5::cells_in(tile_.extent)) {
      cell_ = 0;
      ++tile_number_;
    }
    first = block_.origin[0];
    size = block_.extent[0];
    // A row counts as a record in the block that starts it.
    const std::uint64_t offset = h5::row_major_index(block_.origin, tiling_.shape());
    in.mark(offset, offset % h5::cells_in(tiling_.shape(), 1) == 0 ? size : 0);
    return true;
  }

  // Calls work(reader, results) with a member's reader moved to this block.
  template <class Work>
  auto with_block(std::size_t dataset, const std::string& member, Work work) {
    return with_member(dataset, member, [&](h5::MemberReader& reader) {
      reader.move_to(whole_rows(tile_, dataset), block(dataset));
      return work(reader, results_.emplace_back());
    });
  }

  template <class Work>
  auto with_member(std::size_t dataset, const std::string& member, Work work) {
    const h5::Lock lock;
    try {
      return work(
          members_.try_emplace({dataset, member}, *datasets_.at(dataset), member).first->second);
    } catch (const h5::SourceFailure& failure) {
      failed_ = true;
      throw Error(Status::failed, describe(failure));  // no record is to blame, or to be skipped
    } catch (const h5::Failure&) {
      failed_ = true;
      throw;
    }
  }

 private:
  std::string describe(const h5::Failure& failure) const {
    return fmt::format("cannot read {}: {}", quote(path_), failure.what());
  }

  void add(hid_t file, const std::string& name) {
    const h5::Dataset& dataset = *datasets_.emplace_back(std::make_unique<h5::Dataset>(file, name));
    if (dataset.shape().empty()) throw h5::Failure(quote(name) + " is a scalar, and has no rows");
    if (dataset.shape()[0] != shape(0)[0]) {
      throw h5::Failure(fmt::format("{} has {} rows, and the dataset before it {}", quote(name),
                                    dataset.shape()[0], shape(0)[0]));
    }
    auto bytes = static_cast<double>(item_bytes_.emplace_back(H5Tget_size(dataset.type())));
    for (const std::uint64_t size : dataset.shape())
      bytes *= std::max(static_cast<double>(size), 1.0);
    if (bytes >= 0x1p60) throw h5::Failure(quote(name) + " is past the limit of 1 EiB");
  }

  // A cell of the tiling is a row of every dataset, or where rows are cut, an item of every one.
  std::uint64_t cell_bytes(std::size_t dataset, std::size_t axes) const {
    return std::max<std::uint64_t>(h5::cells_in(shape(dataset), axes) * item_bytes_[dataset], 1);
  }
  std::uint64_t row_bytes() const {
    std::uint64_t bytes = 0;
    for (std::size_t i = 0; i < count(); ++i) bytes += cell_bytes(i, 1);
    return bytes;
  }
  bool cuts_rows() const { return tiling_.shape().size() > 1; }

  void tile_on(std::size_t axes) {
    h5::Shape chunk(axes, 1);
    std::uint64_t bytes = 0;
    for (std::size_t i = 0; i < count(); ++i) {
      std::ranges::transform(chunk, datasets_[i]->chunk(), chunk.begin(), std::ranges::max);
      bytes += cell_bytes(i, axes);
    }
    tiling_ = {{shape(0).begin(), shape(0).begin() + std::ssize(chunk)}, chunk, bytes};
  }

  void choose_tiling(Cut cut) {
    tile_on(1);
    can_cut_rows_ =
        shape(0).size() > 1 && h5::cells_in(shape(0)) > 0 &&
        std::ranges::all_of(datasets_, [&](auto& each) { return each->shape() == shape(0); });
    if (cut == Cut::any_axis && can_cut_rows_ &&
        (row_bytes() > h5::dataset_block_bytes || held_bytes() > always_held)) {
      tile_on(shape(0).size());
    }
  }

  // What is decompressed at one time: a tile, as deep as each dataset's own chunks.
  std::uint64_t held_bytes() const {
    const h5::Shape tile = tiling_.tile(0).extent;
    std::uint64_t bytes = 0;
    for (std::size_t i = 0; i < count(); ++i) {
      bytes += std::min(datasets_[i]->chunk()[0], tile[0]) * h5::cells_in(tile, 1) *
               cell_bytes(i, tile.size());
    }
    return bytes;
  }

  void require_memory(Cursor& in) const {
    const auto require = [&](const char* what, std::uint64_t bytes, std::uint64_t limit,
                             const char* share, std::uint64_t cap) {
      if (bytes <= limit) return;
      const char* remedy = can_cut_rows_ && !cuts_rows()
                               ? "let the job read it with mr::Cut::any_axis"
                               : "store it in smaller rows or chunks";
      in.fail(0, fmt::format("{} takes {}, which is past {}{}", what, format_bytes(bytes),
                             bytes > cap ? fmt::format("the fixed limit of {}; ", format_bytes(cap))
                                         : fmt::format("{} of --memory; raise that, or ", share),
                             remedy));
    };
    if (!cuts_rows()) require("a row", row_bytes(), in.record_limit(), "an eighth", 512 * MiB);
    require(cuts_rows() || shape(0).size() == 1 ? "a chunk" : "a row of its chunks", held_bytes(),
            std::max(2 * in.record_limit(), always_held), "a quarter", GiB);
  }

  // A box of the tiling, with all of the axes that the tiling does not cut.
  h5::Box whole_rows(h5::Box box, std::size_t dataset) const {
    const h5::Shape& whole = shape(dataset);
    box.origin.resize(whole.size());
    box.extent.insert(box.extent.end(), whole.begin() + std::ssize(box.extent), whole.end());
    return box;
  }

  static constexpr std::uint64_t always_held = 32 * MiB;  // whatever --memory is

  std::string path_;
  std::vector<std::string> names_;
  std::vector<std::unique_ptr<h5::Dataset>> datasets_;
  std::vector<std::uint64_t> item_bytes_;
  std::map<std::pair<std::size_t, std::string>, h5::MemberReader> members_;
  h5::Tiling tiling_;
  bool can_cut_rows_ = false;
  bool failed_ = false;

  std::uint64_t tile_number_ = 0;
  std::uint64_t end_tile_ = 0;
  std::uint64_t cell_ = 0;  // in that tile, where the next block starts
  h5::Box tile_;
  h5::Box block_;
  std::list<h5::Storage> results_;  // of this block
};

}  // namespace detail

namespace {

std::vector<std::string> names_in(std::string_view selector,
                                  const std::vector<std::string>& otherwise) {
  std::vector<std::string> names;
  while (!selector.empty()) {
    const std::size_t size = std::min(selector.find(",/"), selector.size());
    names.emplace_back(selector.substr(0, size));
    selector.remove_prefix(std::min(size + 1, selector.size()));
  }
  return names.empty() ? otherwise : names;
}

}  // namespace

const std::vector<std::uint64_t>& Rows::shape(std::size_t dataset) const {
  return open_->shape(dataset);
}

std::size_t Rows::datasets() const { return open_->count(); }

const std::string& Rows::name(std::size_t dataset) const { return open_->name(dataset); }

std::vector<std::uint64_t> Rows::origin(std::size_t dataset) const {
  return open_->block(dataset).origin;
}

std::vector<std::uint64_t> Rows::extent(std::size_t dataset) const {
  return open_->block(dataset).extent;
}

bool Rows::holds_integers(std::size_t dataset, const std::string& member) const {
  return open_->with_member(dataset, member, [](auto& reader) { return reader.holds_integers(); });
}

std::span<const bool> Rows::missing(std::size_t dataset, const std::string& member) const {
  return open_->with_block(dataset, member,
                           [](auto& reader, auto& storage) { return reader.missing(storage); });
}

std::pair<const void*, std::size_t> Rows::read(std::size_t dataset, const std::string& member,
                                               detail::NumberType type, bool decode) const {
  return open_->with_block(dataset, member, [&](auto& reader, auto& storage) {
    return std::pair(decode ? reader.decoded(type, storage) : reader.stored(type, storage),
                     reader.count());
  });
}

Dependencies Datasets::dependencies(const std::string& path, const std::string& selector) {
  return detail::OpenDatasets(path, names_in(selector, names_), cut_).dependencies();
}

std::optional<std::uint64_t> Datasets::measure(const std::string& path,
                                               const std::string& selector) {
  open_.reset();
  const detail::OpenDatasets datasets(path, names_in(selector, names_), cut_);
  datasets.tell_of_ignored_attributes();
  return datasets.bytes();
}

void Datasets::start(Cursor& in) {
  auto names = names_in(in.selector(), names_);
  if (!open_ || open_.use_count() > 1 || !open_->serves(in.path(), names)) {
    open_.reset();
    open_ = std::make_shared<detail::OpenDatasets>(in.path(), std::move(names), cut_);
  }
  open_->start(in);
}

bool Datasets::read(Cursor& in, Rows& rows) {
  rows.open_ = open_.get();
  return open_->next_block(in, rows.first_, rows.size_);
}

}  // namespace mr
