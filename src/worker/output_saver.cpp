#include "worker/output_saver.hpp"

#include <set>
#include "base/buffer.hpp"
#include "base/clock.hpp"
#include "base/errors.hpp"
#include "base/fs/file_cache.hpp"

namespace mr::detail {
namespace {

constexpr double batch_seconds = 0.25;
constexpr std::uint64_t batch_bytes = 64 * MiB;

class PackWriter {
 public:
  explicit PackWriter(std::string path) : path_(std::move(path)) {}

  // Empty if the output can no longer be read, or the copy was cancelled.
  std::optional<Location> append(const Location& from, const std::atomic<bool>& cancelled) {
    if (!file_) {
      file_ = File::append(path_, 0600);
      sync_directory(parent_of(path_));
    }
    const Location copy{path_, file_->status().size, from.size, from.checksum};
    for (std::uint64_t done = 0; done < from.size; done += buffer_.size()) {
      if (cancelled) return std::nullopt;
      const std::size_t size = std::min(buffer_.size(), from.size - done);
      try {
        sources_.read(from.path, from.offset + done, buffer_.data(), size);
      } catch (const IoError&) {
        return std::nullopt;
      }
      file_->write({buffer_.data(), size});
    }
    return copy;
  }

  void sync() {
    if (file_) file_->sync();
  }

 private:
  std::string path_;
  std::optional<File> file_;
  FileCache sources_;
  Buffer buffer_{256 * KiB};
};

}  // namespace

void save_outputs(const LocatedOutputs& outputs, const std::string& pack, const std::string& shared,
                  const std::atomic<bool>& cancelled,
                  const std::function<void(message::Saved)>& report) noexcept {
  message::Saved batch;
  try {
    PackWriter writer(pack);
    std::set<std::string> synced;
    double batch_start = steady_seconds();
    std::uint64_t bytes = 0;
    for (const auto& [task, from] : outputs) {
      if (cancelled) break;
      if (synced.contains(from.path) || (from.path.starts_with(shared) && exists(from.path))) {
        if (synced.insert(from.path).second) {
          sync_file(from.path);
          sync_directory(parent_of(from.path));
        }
        batch.copies.emplace_back(task, from);
      } else if (const auto copy = writer.append(from, cancelled)) {
        batch.copies.emplace_back(task, *copy);
      }
      bytes += from.size;
      if (bytes < batch_bytes && steady_seconds() - batch_start < batch_seconds) continue;
      writer.sync();
      report(std::exchange(batch, {}));
      batch_start = steady_seconds();
      bytes = 0;
    }
    writer.sync();
  } catch (...) {
    batch = {.problem = current_exception_message()};
  }
  batch.last = true;
  report(std::move(batch));
}

}  // namespace mr::detail
