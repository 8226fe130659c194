#include "hdf5_io/checkpoint.hpp"

#include <type_traits>

#include "hdf5_io/image.hpp"

namespace mr::detail {
namespace {

constexpr Seal checkpoint_seal{"checkpoint", 2,
                               "resume with the later release, or start again with --overwrite"};

// One description of the layout serves both directions. `Stored` is the dataset's type, where
// that is not the field's.
template <bool Writing>
class Layout {
 public:
  Layout(h5::Image& image, std::uint32_t version) : image_(image), version_(version) {}

  void visit(JobRecord& job) {
    value("id", job.id);
    value("name", job.name);
    value("types", job.types);
    value("program", job.program);
    value("directory", job.directory);
    settings("options", job.options);
    list("patterns", job.patterns);
    value("files_from", job.files_from);
    value("compress", job.compress);
    value<h5::Blob>("delimiter", job.delimiter);
    value("record_size", job.record_size);
    files("inputs", job.inputs);
    files("side_data", job.side_data);
    column("splits/task", job.pieces, &Piece::task);
    column("splits/file", job.pieces, &Piece::file);
    column("splits/offset", job.pieces, &Piece::offset);
    column("splits/size", job.pieces, &Piece::size);
    value("maps", job.maps);
    value("reduces", job.reduces);
    column<h5::Blob>("boundaries/key", job.boundaries, &Boundary::key);
    column("boundaries/position", job.boundaries, &Boundary::position);
    if (version_ < 2) return;
    column<h5::Blob>("splits/name", job.pieces, &Piece::name);
    value("split_size", job.split_size);
    value("workers", job.workers);
    digests(job.digests);
  }

  void visit(JobState& state) {
    value("job", state.job);
    list("finished", state.finished);
    column("places/node", state.places, &Place::node);
    column("places/path", state.places, &Place::path);
    copies("on_scratch", state.on_scratch);
    copies("saved", state.saved);
    column("files/task", state.files, &OutputFile::task);
    column("files/name", state.files, &OutputFile::name);
    column("files/staged", state.files, &OutputFile::staged);
    column("files/size", state.files, &OutputFile::size);
    column("skipped/task", state.skipped, &BadRecord::task);
    column("skipped/file", state.skipped, &BadRecord::file);
    column("skipped/position", state.skipped, &BadRecord::position);
    column("skipped/key", state.skipped, &BadRecord::key);
    column("skipped/cause", state.skipped, &BadRecord::cause);
    column("counters/name", state.counters, &Counter::name);
    column("counters/value", state.counters, &Counter::value);
    settings("settings", state.settings);
    if (version_ < 2) return;
    digests(state.digests);
    std::uint8_t is_partial = state.changed ? 1 : 0;
    value("is_partial", is_partial);
    if (is_partial != 0) list("changed", Writing ? *state.changed : state.changed.emplace());
  }

 private:
  template <class Stored, class Field>
  using DatasetOf = std::conditional_t<std::is_void_v<Stored>, Field, Stored>;

  static std::string unwrap(h5::Blob blob) { return std::move(blob.bytes); }
  template <class T>
  static T unwrap(T item) {
    return item;
  }

  template <class T>
  void list(const std::string& path, std::vector<T>& items) {
    if constexpr (Writing) {
      image_.write(path, items);
    } else {
      items = image_.read<T>(path);
    }
  }

  template <class Stored = void, class Field>
  void value(const std::string& path, Field& field) {
    std::vector<DatasetOf<Stored, Field>> items(1, DatasetOf<Stored, Field>{field});
    list(path, items);
    if constexpr (!Writing) field = unwrap(items.at(0));
  }

  template <class Stored = void, class Row, class Field>
  void column(const std::string& path, std::vector<Row>& rows, Field Row::*field) {
    std::vector<DatasetOf<Stored, Field>> items;
    if constexpr (Writing) {
      items.reserve(rows.size());
      for (const Row& row : rows) items.push_back(DatasetOf<Stored, Field>{row.*field});
    }
    list(path, items);
    if constexpr (!Writing) {
      rows.resize(items.size());
      for (std::size_t i = 0; i < rows.size(); ++i) rows[i].*field = unwrap(std::move(items[i]));
    }
  }

  void settings(const std::string& group, std::vector<Setting>& rows) {
    column(group + "/name", rows, &Setting::name);
    column(group + "/value", rows, &Setting::value);
  }

  void files(const std::string& group, std::vector<InputFile>& rows) {
    column(group + "/path", rows, &InputFile::path);
    column(group + "/size", rows, &InputFile::size);
    column(group + "/modified_ns", rows, &InputFile::modified_ns);
    if (version_ >= 2) column<std::uint8_t>(group + "/raw", rows, &InputFile::raw);
    column(group + "/selector", rows, &InputFile::selector);
    column(group + "/input", rows, &InputFile::input);
    column(group + "/length", rows, &InputFile::length);
    if (version_ >= 2) column(group + "/changed_ns", rows, &InputFile::changed_ns);
  }

  void digests(InputDigests& read) {
    column("read/checksum", read.maps, &MapDigest::checksum);
    column("read/overrun", read.maps, &MapDigest::overrun);
    list("read/whole_files", read.files);
  }

  void copies(const std::string& group, std::vector<OutputCopy>& rows) {
    column(group + "/task", rows, &OutputCopy::task);
    column(group + "/place", rows, &OutputCopy::place);
    column(group + "/attempt", rows, &OutputCopy::attempt);
    column(group + "/offset", rows, &OutputCopy::offset);
    column(group + "/size", rows, &OutputCopy::size);
    column(group + "/checksum", rows, &OutputCopy::checksum);
  }

  h5::Image& image_;
  std::uint32_t version_;
};

template <class Record>
std::string encode_file(const Record& record) {
  h5::Image image;
  image.write("format_version", std::vector{checkpoint_seal.version});
  Layout<true>(image, checkpoint_seal.version).visit(const_cast<Record&>(record));
  return checkpoint_seal.put_on(image);
}

template <class Record>
void decode_file(std::string_view bytes, Record& record) {
  h5::Image image(checkpoint_seal.take_off(bytes));
  Layout<false>(image, image.read<std::uint32_t>("format_version").at(0)).visit(record);
}

}  // namespace

std::string encode_checkpoint(const JobRecord& job) { return encode_file(job); }
std::string encode_checkpoint(const JobState& state) { return encode_file(state); }
void decode_checkpoint(std::string_view bytes, JobRecord& job) { decode_file(bytes, job); }
void decode_checkpoint(std::string_view bytes, JobState& state) { decode_file(bytes, state); }

}  // namespace mr::detail
