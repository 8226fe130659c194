// HDF5 datasets as input and output.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "mr/reader.hpp"
#include "mr/task.hpp"

namespace mr {
namespace detail {

struct NumberType {
  bool is_float = false;
  bool is_signed = false;
  std::size_t size = 0;
  bool operator==(const NumberType&) const = default;
};

template <class T>
constexpr NumberType number_type() {
  static_assert(std::is_arithmetic_v<T>, "mr: a dataset's items are numbers");
  return {std::is_floating_point_v<T>, std::is_signed_v<T>, sizeof(T)};
}

struct Column {
  std::string name;
  NumberType type;
  std::size_t width = 0;  // 0 for one dimension
};

template <class T>
inline Column column_of(std::string name) {
  if constexpr (is_array<T>) {
    return {std::move(name), number_type<typename T::value_type>(), std::tuple_size_v<T>};
  } else {
    return {std::move(name), number_type<T>()};
  }
}

class OpenDatasets;

class DatasetFile {
 public:
  virtual ~DatasetFile() = default;
  virtual void append(std::size_t column, const void* row) = 0;
  virtual void close() = 0;
};
std::shared_ptr<DatasetFile> create_datasets(const std::string& path,
                                             const std::vector<Column>& columns);
// Writes a file whose datasets show those of the parts, which it names relative to itself, as one.
void join_datasets(const std::string& path, const std::vector<Column>& columns,
                   const std::string& directory, const std::vector<std::string>& parts);

}  // namespace detail

// Whether a block must hold whole rows. If not, datasets of one shape whose rows are large are cut
// into boxes, so that a grid of any size needs the memory of one chunk.
enum class Cut { first_axis, any_axis };

// The same block of one or more datasets, numbered as they were named.
class Rows {
 public:
  std::uint64_t first() const { return first_; }
  std::size_t size() const { return size_; }
  std::size_t datasets() const;
  const std::string& name(std::size_t dataset = 0) const;
  // A dataset's dimensions, the first being all its rows.
  const std::vector<std::uint64_t>& shape(std::size_t dataset = 0) const;
  // Where this block starts in a dataset, and its size, on each axis.
  std::vector<std::uint64_t> origin(std::size_t dataset = 0) const;
  std::vector<std::uint64_t> extent(std::size_t dataset = 0) const;
  // Whether get() gives integers. `member` names a member of a compound dataset, with dots to nest.
  bool holds_integers(std::size_t dataset = 0, const std::string& member = {}) const;

  // The numbers of this block in row-major order, decoded as netCDF's attributes say, and converted
  // to T. A missing one is NaN. An integer T throws if a number is missing or does not fit. They
  // last for this call of map.
  template <class T>
  std::span<const T> get(std::size_t dataset = 0, const std::string& member = {}) const {
    return numbers<T>(dataset, member, true);
  }
  // The same as they are stored, with no attribute applied.
  template <class T>
  std::span<const T> stored(std::size_t dataset = 0, const std::string& member = {}) const {
    return numbers<T>(dataset, member, false);
  }
  // For each of those numbers, whether it is missing.
  std::span<const bool> missing(std::size_t dataset = 0, const std::string& member = {}) const;

 private:
  friend class Datasets;
  template <class T>
  std::span<const T> numbers(std::size_t dataset, const std::string& member, bool decode) const {
    const auto [start, count] = read(dataset, member, detail::number_type<T>(), decode);
    return {static_cast<const T*>(start), count};
  }
  std::pair<const void*, std::size_t> read(std::size_t dataset, const std::string& member,
                                           detail::NumberType type, bool decode) const;

  detail::OpenDatasets* open_ = nullptr;
  std::uint64_t first_ = 0;
  std::size_t size_ = 0;
};

// Reads blocks of rows. The input names the datasets, as in run*.h5:/mass,/position; `names` are
// for an input that names none.
class Datasets final : public Reader<Rows> {
 public:
  explicit Datasets(std::vector<std::string> names = {}, Cut cut = Cut::first_axis)
      : names_(std::move(names)), cut_(cut) {}

  ReaderTraits traits() const override { return {.opens_file = false, .takes_selector = true}; }
  Dependencies dependencies(const std::string& path, const std::string& selector) override;
  std::optional<std::uint64_t> measure(const std::string& path,
                                       const std::string& selector) override;
  void start(Cursor& in) override;
  bool read(Cursor& in, Rows& rows) override;

 private:
  std::vector<std::string> names_;
  Cut cut_;
  std::shared_ptr<detail::OpenDatasets> open_;
};

// Writes a dataset for each column: a number, or a std::array of them. emit() takes one row.
// OUT/_all.h5 shows the parts as one.
template <class... Columns>
class DatasetWriter {
 public:
  static constexpr WriterTraits writer_traits{
      .extension = ".h5", .binary = true, .opens_file = true, .joined_name = "_all.h5"};

  explicit DatasetWriter(std::conditional_t<true, std::string, Columns>... names)
      : columns_{detail::column_of<Columns>(std::move(names))...} {}

  void begin(Part& part) { file_ = detail::create_datasets(part.path(), columns_); }
  void write(Part& /*part*/, detail::Argument<Columns>... row) {
    std::size_t column = 0;
    (file_->append(column++, &detail::unwrap(row)), ...);
  }
  void end(Part& /*part*/) { file_->close(); }
  void join(const std::string& path, const std::string& directory,
            const std::vector<std::string>& parts) const {
    detail::join_datasets(path, columns_, directory, parts);
  }

 private:
  std::vector<detail::Column> columns_;
  std::shared_ptr<detail::DatasetFile> file_;
};

}  // namespace mr
