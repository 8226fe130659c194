#include "base/buffer.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <stdexcept>

#include "base/text.hpp"
#include "mr/detail/sinks.hpp"

namespace mr::detail {

Buffer::Buffer(std::size_t size) : size_(size) {
  void* memory = mmap(nullptr, size + read_slack, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) {
    throw std::runtime_error("cannot allocate " + format_bytes(size) +
                             "; lower --memory, or raise ulimit -v and -d");
  }
  data_ = static_cast<char*>(memory);
  // Huge pages for all but the start, so that a small job does not pay to zero one.
  constexpr std::size_t small_pages = 256 * KiB;
  if (size >= 4 * MiB) madvise(data_ + small_pages, size - small_pages, MADV_HUGEPAGE);
}

Buffer::~Buffer() {
  if (data_ != nullptr) munmap(data_, size_ + read_slack);
}

void Buffer::release_from(std::size_t offset) {
  const auto page = static_cast<std::size_t>(getpagesize());
  offset = (offset + page - 1) / page * page;
  if (offset < size_) madvise(data_ + offset, size_ - offset, MADV_DONTNEED);
}

}  // namespace mr::detail
