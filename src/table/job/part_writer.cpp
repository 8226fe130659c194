#include "table/job/part_writer.hpp"

#include "base/process_wide.hpp"
#include "base/text.hpp"
#include "mr/files.hpp"
#include "table/client/client.hpp"
#include "table/tablet/sstable.hpp"

namespace mr::detail::tables {
namespace {

struct PartFooter {
  std::uint64_t list_size = 0;
  std::uint64_t sum = 0;
  std::array<char, 8> magic{'M', 'R', 'P', 'A', 'R', 'T', '1', '\n'};
};

const Schema& output_of(const ActiveJob& job) {
  if (!job.output) throw Fatal("this job writes a table; name it as -o table:NAME");
  return *job.output;
}

}  // namespace

PartWriter::PartWriter(const std::string& path, std::uint64_t memory)
    : job_(ActiveJob::get()),
      schema_(output_of(*job_)),
      role_(ProcessWide<Client>::get()->options().role),
      capacity_(std::min<std::uint64_t>(memory / 8, 64 * MiB)),
      file_(File::create(path)),
      bytes_(capacity_ + largest_value + 8 * largest_row_key),
      families_(schema_.families.size()) {}

void PartWriter::add(Cell cell) {
  const FamilySchema* family = nullptr;
  try {
    require_cell_limits(cell);
    family = &schema_.family_of(cell.column);
    if (!family->lets_write(role_)) schema_.deny(role_, "write", *family);
  } catch (const Error& error) {
    throw Fatal(error.what());
  }
  key_.clear();
  append_key_text(key_, cell.row);
  append_cell_key(key_, cell.qualifier(),
                  cell.time == current_time ? job_->record.time : cell.time);
  char* const to = bytes_.data() + used_;
  used_ += key_.copy(to, key_.size()) + cell.value.copy(to + key_.size(), cell.value.size());
  families_[family - schema_.families.data()].push_back(
      {to, static_cast<std::uint32_t>(key_.size()), static_cast<std::uint32_t>(cell.value.size())});
  if (used_ + 2 * sizeof(Entry) * ++count_ >= capacity_) write_sstables();
}

void PartWriter::write_sstables() {
  const auto key_of = [](const Entry& entry) {
    return std::string_view(entry.key, entry.key_size);
  };
  for (std::size_t family = 0; family < families_.size(); ++family) {
    std::vector<Entry> entries = std::exchange(families_[family], {});
    if (entries.empty()) continue;
    if (!std::ranges::is_sorted(entries, {}, key_of)) std::ranges::stable_sort(entries, {}, key_of);
    const auto writer = SstableWriter::make(file_, size_, schema_, schema_.families[family]);
    for (auto entry = entries.begin(); entry != entries.end(); ++entry) {
      // Of two for one place, the later counts.
      if (entry + 1 == entries.end() || key_of(entry[1]) != key_of(*entry))
        writer->add(key_of(*entry), {entry->key + entry->key_size, entry->value_size});
    }
    size_ += written_.emplace_back(writer->finish()).size;
  }
  used_ = count_ = 0;
}

std::uint64_t PartWriter::close() {
  write_sstables();
  std::string list = to_bytes(written_);
  put_number(list, PartFooter{list.size(), checksum(list)});
  file_.write(list);
  file_.close();
  return size_ + list.size();
}

std::vector<Sstable> sstables_in_part(const std::string& path) {
  const RandomAccessFile file(path);
  if (file.size() >= sizeof(PartFooter)) {
    const std::uint64_t end = file.size() - sizeof(PartFooter);
    const auto footer = load<PartFooter>(file.read(end, sizeof(PartFooter)).data());
    if (footer.magic == PartFooter{}.magic && footer.list_size <= end) {
      const std::string list = file.read(end - footer.list_size, footer.list_size);
      if (checksum(list) == footer.sum) return from_bytes<std::vector<Sstable>>(list);
    }
  }
  throw Fatal(quote(path) + " is damaged; give --overwrite to start the job again");
}

CellLineSink::CellLineSink(const std::string& path, std::uint64_t memory) : part_(path, memory) {
  cursor_ = buffer_.data();
  end_ = cursor_ + buffer_.size();
}

void CellLineSink::overflow(std::string_view bytes) try {
  if (failure_) std::rethrow_exception(failure_);
  std::size_t searched = text_.size();
  text_.append(buffer_.data(), std::exchange(cursor_, buffer_.data())).append(bytes);
  std::size_t start = 0;
  for (std::size_t end = 0; (end = text_.find('\n', searched)) != std::string::npos;
       start = searched = end + 1) {
    const std::string_view line(&text_[start], end - start);
    try {
      if (!Json::is_blank(line)) part_.add(parser_.cell(line));
    } catch (const Error& error) {
      throw Fatal("the job's output is a table, and its line " + excerpt(line) +
                  " is no cell: " + error.what());
    }
  }
  text_.erase(0, start);
  if (text_.size() > 8 * largest_value)
    throw Fatal("the job's output is a table, and a line of it is too long for a cell");
} catch (...) {
  failure_ = std::current_exception();
  throw;
}

std::uint64_t CellLineSink::close() {
  overflow("\n");
  return part_.close();
}

}  // namespace mr::detail::tables
