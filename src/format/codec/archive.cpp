// libarchive reads only the tar and zip formats here. Compression around an archive is undone by
// InputStream, since libarchive's own filters leave gzip's checksum unchecked.
#include "format/codec/archive.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>

#include <algorithm>
#include <clocale>
#include <filesystem>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "format/codec/text_check.hpp"
#include "mr/detail/numbers.hpp"

namespace mr::detail {
namespace {

constexpr std::int64_t tar_block_size = 512;
constexpr std::size_t zip_end_size = 22;  // of a zip's last record, without its comment
constexpr std::size_t zip_tail_size = zip_end_size + UINT16_MAX;

constexpr const char* no_zip_list =
    "its list of members is missing, so it is cut short, damaged, or one of several parts";
constexpr const char* unlisted_members =
    "its members are not those of its list, so it is damaged, or is several zip files joined";

const char* name_of(ArchiveFormat format) { return format == ArchiveFormat::tar ? "tar" : "zip"; }

ArchiveFormat archive_by_content(std::string_view head) {
  using namespace std::string_view_literals;
  const std::string_view magic = head.substr(std::min<std::size_t>(257, head.size()));
  if (magic.starts_with("ustar\0"
                        "00"sv) ||
      magic.starts_with("ustar  \0"sv))
    return ArchiveFormat::tar;
  for (const char* start : {"PK\3\4", "PK\5\6", "PK\7\10"}) {
    if (head.starts_with(start)) return ArchiveFormat::zip;
  }
  return ArchiveFormat::plain;
}

// Where the data of a zip's first member starts, if the file starts with that member.
std::int64_t first_zip_header_size(std::string_view head) {
  constexpr std::size_t fixed_part = 30;  // which ends with the sizes of the name and of the extras
  if (!head.starts_with("PK\3\4") || head.size() < fixed_part) return INT64_MAX;
  return fixed_part + load<std::uint16_t>(&head[26]) + load<std::uint16_t>(&head[28]);
}

// libarchive converts names to the thread's locale, and in the C locale drops all but ASCII ones.
class Utf8Names {
 public:
  Utf8Names() : before_(uselocale(utf8())) {}
  Utf8Names(const Utf8Names&) = delete;
  Utf8Names& operator=(const Utf8Names&) = delete;
  ~Utf8Names() { uselocale(before_); }

 private:
  // Null if there is none, which leaves the locale as it is.
  static locale_t utf8() {
    static auto* const locale = [] {
      auto* const neutral = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
      return neutral != nullptr ? neutral : newlocale(LC_CTYPE_MASK, "en_US.UTF-8", nullptr);
    }();
    return locale;
  }

  locale_t before_;
};

std::string relative_name(const char* stored) {
  std::string name;
  for (const auto& part : std::filesystem::path(stored != nullptr ? stored : "").relative_path()) {
    if (!part.empty() && part != ".") name += (name.empty() ? "" : "/") + part.string();
  }
  return name.empty() ? "(unnamed)" : name;
}

}  // namespace

ArchiveFormat archive_by_name(std::string_view path) {
  for (const char* suffix : {".tgz", ".tbz2", ".txz", ".tzst"}) {
    if (path.ends_with(suffix)) return ArchiveFormat::tar;
  }
  path = without_compression_suffix(path);
  if (path.ends_with(".tar")) return ArchiveFormat::tar;
  return path.ends_with(".zip") ? ArchiveFormat::zip : ArchiveFormat::plain;
}

ArchiveFormat archive_format_of(const InputStream& stream, bool text) {
  const ArchiveFormat named = archive_by_name(stream.path());
  if (stream.raw() || (!text && named == ArchiveFormat::plain)) return ArchiveFormat::plain;
  if (const auto found = archive_by_content(stream.head()); found != ArchiveFormat::plain) {
    return text && is_office_document(stream) ? ArchiveFormat::plain : found;
  }
  // The oldest tar has no signature, and a zip may follow the program that unpacks it.
  if (named == ArchiveFormat::plain || stream.head().find('\0') != std::string_view::npos)
    return named;
  if (!stream.compressed()) fail_misnamed(stream, name_of(named));
  return ArchiveFormat::plain;  // one compressed text, under a wrong name
}

ArchiveReader::ArchiveReader(std::unique_ptr<InputStream> stream, ArchiveFormat format,
                             const Budget& budget)
    : stream_(std::move(stream)),
      format_(format),
      has_directory_(format == ArchiveFormat::zip && stream_->seekable() &&
                     !stream_->head().starts_with("PK\5\6")),
      buffer_(budget.transfer()),
      archive_(archive_read_new(), archive_read_free) {
  ::archive* const handle = archive_.get();
  if (handle == nullptr) throw std::bad_alloc();
  const Utf8Names locale;
  if (format == ArchiveFormat::tar) {
    archive_read_support_format_tar(handle);
    archive_read_set_format_option(handle, "tar", "read_concatenated_archives", "1");
  } else if (has_directory_) {
    archive_read_support_format_zip_seekable(handle);
    archive_read_set_seek_callback(handle, [](::archive*, void* self, la_int64_t to, int whence) {
      return la_int64_t{static_cast<ArchiveReader*>(self)->seek(to, whence)};
    });
  } else {
    archive_read_support_format_zip_streamable(handle);
  }
  archive_read_set_read_callback(handle, [](::archive*, void* self, const void** bytes) {
    return la_ssize_t{static_cast<ArchiveReader*>(self)->supply(bytes)};
  });
  archive_read_set_callback_data(handle, this);
  if (archive_read_open1(handle) == ARCHIVE_OK) return;
  fail(has_directory_ ? no_zip_list : "it is cut short or damaged at its start");
}

std::int64_t ArchiveReader::supply(const void** bytes) noexcept {
  try {
    const std::size_t size = stream_->read_at(position_, buffer_.data(), buffer_.size());
    position_ += size;
    if (format_ == ArchiveFormat::zip && !has_directory_) {
      const std::size_t added = std::min(size, zip_tail_size);
      tail_.erase(0, std::max(tail_.size() + added, zip_tail_size) - zip_tail_size);
      tail_.append(buffer_.data() + size - added, added);
    }
    *bytes = buffer_.data();
    return static_cast<std::int64_t>(size);
  } catch (...) {
    if (!stream_failure_) stream_failure_ = std::current_exception();
    return ARCHIVE_FATAL;
  }
}

std::int64_t ArchiveReader::seek(std::int64_t offset, int whence) noexcept {
  const std::uint64_t from = whence == SEEK_SET   ? 0
                             : whence == SEEK_CUR ? position_
                                                  : stream_->size();
  const std::uint64_t to = from + static_cast<std::uint64_t>(offset);
  if (to > stream_->size()) return ARCHIVE_FATAL;
  position_ = to;
  return static_cast<std::int64_t>(to);
}

std::optional<ArchiveReader::Entry> ArchiveReader::next() {
  name_.clear();
  const Utf8Names locale;
  archive_entry* entry = nullptr;
  const int result = archive_read_next_header(archive_.get(), &entry);
  if (stream_failure_) std::rethrow_exception(stream_failure_);
  if (result == ARCHIVE_EOF) {
    check_end();
    return std::nullopt;
  }
  // Every other warning is of damage.
  const bool odd_name =
      result == ARCHIVE_WARN && library_error().find("be converted") != name_.npos;
  if (result != ARCHIVE_OK && !odd_name) fail(library_error());
  ++entries_;
  const auto type = archive_entry_filetype(entry);
  if (has_directory_ && entries_ == 1 && type != AE_IFLNK &&
      archive_filter_bytes(archive_.get(), -1) > first_zip_header_size(stream_->head())) {
    fail(unlisted_members);
  }

  name_ = relative_name(archive_entry_pathname(entry));
  encrypted_ = archive_entry_is_encrypted(entry) != 0;
  data_ended_ = false;
  bytes_left_ = format_ == ArchiveFormat::tar ? archive_entry_size(entry) : 0;
  if (type == AE_IFDIR) return Entry{name_, Entry::Kind::directory};
  const bool is_link = archive_entry_hardlink(entry) != nullptr && archive_entry_size(entry) == 0;
  return Entry{name_, type == AE_IFREG && !is_link ? Entry::Kind::file : Entry::Kind::other};
}

// libarchive accepts a tar that stops between two members. In a zip that it reads as a stream, it
// passes over a member whose header is damaged, and stops at the first list of members.
void ArchiveReader::check_end() {
  if (has_directory_) return;
  const std::int64_t marker_size =
      archive_filter_bytes(archive_.get(), -1) - archive_read_header_position(archive_.get());
  for (const void* unused = nullptr; supply(&unused) > 0;) {
  }
  if (stream_failure_) std::rethrow_exception(stream_failure_);
  if (format_ == ArchiveFormat::tar) {
    if (marker_size < tar_block_size) fail("it is cut short: it lacks the end marker");
    return;
  }
  const std::size_t at = tail_.rfind("PK\5\6");
  if (at == std::string::npos || tail_.size() - at < zip_end_size) fail(no_zip_list);
  const auto listed = load<std::uint16_t>(&tail_[at + 10]);
  const std::uint64_t list_end =
      std::uint64_t{load<std::uint32_t>(&tail_[at + 12])} + load<std::uint32_t>(&tail_[at + 16]);
  const bool zip64 =
      at >= 20 && tail_.compare(at - 20, 4, "PK\6\7") == 0;  // its numbers may not fit
  if ((listed != UINT16_MAX && listed != static_cast<std::uint16_t>(entries_)) ||
      (!zip64 && list_end != position_ - (tail_.size() - at))) {
    fail(unlisted_members);
  }
}

std::size_t ArchiveReader::read(std::span<char> out) {
  if (encrypted_) fail("it is encrypted; unpack the archive with its password");
  std::size_t filled = 0;
  while (filled < out.size() && !data_ended_) {
    const la_ssize_t size = archive_read_data(archive_.get(), &out[filled], out.size() - filled);
    if (size < 0 || stream_failure_) fail(library_error());
    filled += static_cast<std::size_t>(size);
    data_ended_ = size == 0;
  }
  bytes_left_ -= std::min(bytes_left_, filled);
  // libarchive leaves out the hole at the end of a sparse file.
  const std::size_t zeros = std::min(bytes_left_, out.size() - filled);
  std::ranges::fill(out.subspan(filled, zeros), '\0');
  bytes_left_ -= zeros;
  return filled + zeros;
}

std::string ArchiveReader::library_error() const {
  const char* const text = archive_error_string(archive_.get());
  const std::string_view message = text != nullptr ? text : "it is damaged or cut short";
  return escape_controls(message.substr(0, message.find_last_not_of('\n') + 1));
}

void ArchiveReader::fail(const std::string& why) const {
  if (stream_failure_) std::rethrow_exception(stream_failure_);
  stream_->require_unchanged();
  throw Fatal(fmt::format("cannot read {}the {} archive {}: {}",
                          name_.empty() ? "" : quote(name_) + " in ", name_of(format_),
                          quote(stream_->path()), why));
}

}  // namespace mr::detail
