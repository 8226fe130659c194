#include "format/codec/file_contents.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "format/codec/text_check.hpp"
#include "format/output_names.hpp"

namespace mr::detail {
namespace {

// Each level takes buffers, and a zip can be made that holds itself.
constexpr std::size_t deepest_archive = 3;

}  // namespace

void Member::tell(Probe& probe, const std::string& archive) const {
  probe.member[path.copy(probe.member.data(), probe.member.size() - 1, archive.size() + 1)] = '\0';
  probe.member_offset = offset;
}

std::string place_of_record(const Probe& probe, const std::string& input) {
  const bool in_archive = probe.member[0] != '\0';
  return fmt::format("offset {} of {}", probe.position - (in_archive ? probe.member_offset : 0),
                     quote(in_archive ? input + '/' + probe.member.data() : input));
}

FileContents::FileContents(const InputFile& input, const ReaderTraits& traits, const Budget& budget)
    : traits_(traits), budget_(budget) {
  take(std::make_unique<InputStream>(input, traits.text, budget));
}

void FileContents::take(std::unique_ptr<InputStream> stream) {
  const ArchiveFormat format = archive_format_of(*stream, traits_.text);
  if (format == ArchiveFormat::plain) {
    file_ = std::move(stream);
    return;
  }
  if (archives_.size() == deepest_archive) {
    throw Fatal(fmt::format("archives nest more than {} deep at {}; unpack the outer ones",
                            deepest_archive, quote(stream->path())));
  }
  archives_.push_back(std::make_unique<ArchiveReader>(std::move(stream), format, budget_));
}

InputStream* FileContents::next() {
  if (given_ && file_) {
    if (archives_.empty()) {
      file_->require_unchanged();
    } else {
      file_->read_to_end();
      member_.offset += std::max<std::uint64_t>(file_->size(), 1);
    }
    file_.reset();
  }
  while (!file_ && !archives_.empty()) {
    ArchiveReader& archive = *archives_.back();
    const auto entry = archive.next();
    if (!entry) {
      archive.stream().require_unchanged();
      archives_.pop_back();
    } else if (is_input(*entry)) {
      member_.path = archive.stream().path() + '/' + entry->name;
      const auto bytes = [&archive](std::span<char> out) { return archive.read(out); };
      take(std::make_unique<InputStream>(archive.stream(), member_.path, bytes, traits_.text,
                                         budget_));
      if (file_ && file_->size() == 0 && !traits_.visits_empty_files) {
        file_.reset();
        ++member_.offset;
      }
    }
  }
  given_ = true;
  return file_.get();
}

// As in the walk of a directory, but a _SUCCESS may come after the files beside it.
bool FileContents::is_input(const ArchiveReader::Entry& entry) {
  if (entry.kind == ArchiveReader::Entry::Kind::directory) return false;
  const std::string& archive = archives_.back()->stream().path();
  if (traits_.text && entry.name == office_manifest) fail_office_document(archive);
  if (('/' + entry.name).ends_with(fmt::format("/{}/job.h5", checkpoint_name))) {
    throw Fatal(quote(archive) + " holds the output of an unfinished job; finish that job first");
  }
  bool hidden = false;
  for (const auto& part : std::filesystem::path(entry.name)) {
    const std::string& name = part.native();
    if (is_bookkeeping_name(name)) return false;
    hidden |= (name.starts_with('.') && name != "..") || name == "__MACOSX" ||
              (traits_.skips_underscores && name.starts_with('_'));
  }
  if (!hidden && entry.kind == ArchiveReader::Entry::Kind::file) return true;
  ++skipped_;
  return false;
}

}  // namespace mr::detail
