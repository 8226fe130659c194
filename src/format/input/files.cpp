#include "mr/files.hpp"

#include "base/errors.hpp"
#include "format/input/input.hpp"
#include "format/input/splits.hpp"

namespace mr {

RandomAccessFile::RandomAccessFile(const std::string& path) try
    : file_(detail::file_system_of(path)->open(path, nullptr)), size_(file_->status().size) {
} catch (const detail::IoError& error) {
  detail::refuse(error.what());
}

std::string RandomAccessFile::read(std::uint64_t offset, std::size_t size) const {
  std::string bytes(std::min<std::uint64_t>(size, size_ - std::min(offset, size_)), '\0');
  file_->read_exactly(offset, bytes.data(), bytes.size());
  return bytes;
}

std::vector<ListedFile> list_files(const std::string& input) {
  std::vector<ListedFile> files;
  for (const auto& file : detail::list_inputs({input}, "").files)
    files.push_back({file.path, file.size, detail::estimated_size(file)});
  return files;
}

}  // namespace mr
