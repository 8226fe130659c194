#include "base/buffer.hpp"
#include "base/fs/file.hpp"
#include "hdf5_io/files.hpp"

namespace mr::detail {
namespace {

using namespace h5;

constexpr std::size_t chunk_bytes = 64 * KiB;

std::size_t row_bytes(const Column& column) {
  return column.type.size * std::max<std::size_t>(column.width, 1);
}

std::vector<hsize_t> shape_with(const Column& column, hsize_t rows) {
  return column.width == 0 ? std::vector{rows} : std::vector<hsize_t>{rows, column.width};
}

// No times are stored, so that the same rows give the same bytes.
Handle create_dataset(hid_t file, const Column& column, hid_t space, hid_t creation) {
  const Handle links(H5Pcreate(H5P_LINK_CREATE));
  check(H5Pset_create_intermediate_group(*links, 1));
  check(H5Pset_obj_track_times(creation, false));
  return Handle(H5Dcreate2(file, column.name.c_str(), native_type(column.type), space, *links,
                           creation, H5P_DEFAULT));
}

class ChunkedFile final : public DatasetFile {
 public:
  ChunkedFile(const std::string& path, const std::vector<Column>& columns) {
    const Lock lock;
    Handle file = create_file(path);
    std::vector<Growing> datasets;
    for (const Column& column : columns) {
      const auto shape = shape_with(column, 0);
      const int rank = static_cast<int>(shape.size());
      const Handle space(
          H5Screate_simple(rank, shape.data(), shape_with(column, H5S_UNLIMITED).data()));
      const Handle creation(H5Pcreate(H5P_DATASET_CREATE));
      const hsize_t chunk_rows = (chunk_bytes + row_bytes(column) - 1) / row_bytes(column);
      check(H5Pset_chunk(*creation, rank, shape_with(column, chunk_rows).data()));
      datasets.push_back({column, create_dataset(*file, column, *space, *creation)});
    }
    file_.emplace(std::move(file));
    datasets_.swap(datasets);
  }
  ~ChunkedFile() override {
    const Lock lock;
    datasets_.clear();
    file_.reset();
  }

  void append(std::size_t column, const void* row) override {
    Growing& dataset = datasets_[column];
    dataset.pending.append(static_cast<const char*>(row), row_bytes(dataset.column));
    if (dataset.pending.size() >= chunk_bytes) flush(dataset);
  }

  void close() override {
    for (Growing& dataset : datasets_) flush(dataset);
    const Lock lock;
    for (Growing& dataset : datasets_) dataset.handle.close();
    if (file_) file_->close();
  }

 private:
  struct Growing {
    Column column;
    Handle handle;
    std::string pending;
    hsize_t rows = 0;
  };

  static void flush(Growing& dataset) {
    const hsize_t count = dataset.pending.size() / row_bytes(dataset.column);
    if (count == 0) return;
    const Lock lock;
    const auto shape = shape_with(dataset.column, dataset.rows + count);
    check(H5Dset_extent(*dataset.handle, shape.data()));
    check(H5Dwrite(*dataset.handle, native_type(dataset.column.type),
                   *select_rows(shape_with(dataset.column, count), 0, count),
                   *select_rows(shape, dataset.rows, count), H5P_DEFAULT, dataset.pending.data()));
    dataset.rows += count;
    dataset.pending.clear();
  }

  std::optional<Handle> file_;
  std::vector<Growing> datasets_;
};

// In a virtual dataset's sources, % starts a pattern.
std::string without_patterns(std::string_view name) {
  std::string escaped;
  for (const char letter : name) escaped.append(letter == '%' ? 2 : 1, letter);
  return escaped;
}

}  // namespace

std::shared_ptr<DatasetFile> create_datasets(const std::string& path,
                                             const std::vector<Column>& columns) {
  return std::make_shared<ChunkedFile>(path, columns);
}

void join_datasets(const std::string& path, const std::vector<Column>& columns,
                   const std::string& directory, const std::vector<std::string>& parts) {
  const Lock lock;
  std::vector<hsize_t> starts{0};
  for (const std::string& part : parts) {
    const Handle file = open_file(join(directory, part));
    const Handle dataset(H5Dopen2(*file, columns.at(0).name.c_str(), H5P_DEFAULT));
    starts.push_back(starts.back() + shape_of(*dataset).at(0));
  }
  Handle file = create_file(path);
  for (const Column& column : columns) {
    const auto shape = shape_with(column, starts.back());
    const Handle creation(H5Pcreate(H5P_DATASET_CREATE));
    for (std::size_t i = 0; i < parts.size(); ++i) {
      const hsize_t rows = starts[i + 1] - starts[i];
      if (rows == 0) continue;
      check(H5Pset_virtual(*creation, *select_rows(shape, starts[i], rows), parts[i].c_str(),
                           without_patterns(column.name).c_str(),
                           *select_rows(shape_with(column, rows), 0, rows)));
    }
    const Handle space(H5Screate_simple(static_cast<int>(shape.size()), shape.data(), nullptr));
    create_dataset(*file, column, *space, *creation).close();
  }
  file.close();
}

}  // namespace mr::detail
