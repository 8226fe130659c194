#include "base/deferred_writes.hpp"

#include "base/buffer.hpp"
#include "base/checksum.hpp"
#include "base/errors.hpp"
#include "base/fields.hpp"
#include "base/process_wide.hpp"
#include "base/text.hpp"

namespace mr::detail {
namespace {

constexpr std::string_view deferred_heading = "mrapp writes 1\n\n";
using BlockHead = std::pair<std::uint64_t, std::uint64_t>;  // its size and checksum

thread_local bool is_main_thread = false;
// A cancelled task may outlast the start of the next stage's.
thread_local std::weak_ptr<DeferredWrites> of_own_task;

}  // namespace

DeferredWrites::Scope::Scope(std::string path)
    : writes_(std::make_shared<DeferredWrites>(std::move(path))) {
  ProcessWide<DeferredWrites>::set(writes_);
  of_own_task = writes_;
}

DeferredWrites::Scope::~Scope() {
  if (ProcessWide<DeferredWrites>::get() == writes_) ProcessWide<DeferredWrites>::set(nullptr);
  if (!finished_ && writes_->file_) try_remove(writes_->path_);
}

std::uint64_t DeferredWrites::Scope::finish() {
  const std::lock_guard lock(writes_->mutex_);
  writes_->write_block();
  if (writes_->file_) writes_->file_->close();
  finished_ = true;
  return writes_->size_;
}

std::shared_ptr<DeferredWrites> DeferredWrites::current() {
  if (auto own = of_own_task.lock()) return own;
  return is_main_thread ? nullptr : ProcessWide<DeferredWrites>::get();
}

void DeferredWrites::forget_task() { ProcessWide<DeferredWrites>::set(nullptr); }

void DeferredWrites::mark_main_thread() { is_main_thread = true; }

void DeferredWrites::add(const Write& write) {
  if (path_.empty()) return;
  const std::lock_guard lock(mutex_);
  put_number(block_, write.kind);
  for (const std::string_view text : {write.target, write.row, write.bytes}) put_text(block_, text);
  if (block_.size() >= 256 * KiB) write_block();
}

void DeferredWrites::write_block() try {
  if (failure_) std::rethrow_exception(failure_);
  if (block_.empty()) return;
  std::string head = to_bytes(BlockHead{block_.size(), checksum(block_)});
  if (!file_) {
    file_ = File::create(path_, 0600);
    head.insert(0, deferred_heading);
  }
  file_->write(head);
  file_->write(block_);
  size_ += head.size() + block_.size();
  block_.clear();
} catch (...) {
  failure_ = std::current_exception();
  block_.clear();
  throw;
}

void DeferredWrites::read(const std::string& path, const std::function<void(const Write&)>& visit) {
  const auto file = file_system_of(path)->open(path, nullptr);
  const std::uint64_t end = file->status().size;
  std::uint64_t at = 0;
  std::string bytes;
  const auto require = [&](bool holds) {
    if (!holds) throw Fatal(quote(path) + " is damaged; run the job again with --overwrite");
  };
  const auto next = [&](std::uint64_t size) -> std::string_view {
    require(size <= end - at);
    bytes.resize(size);
    file->read_exactly(std::exchange(at, at + size), bytes.data(), size);
    return bytes;
  };
  require(next(deferred_heading.size()) == deferred_heading);
  while (at < end) {
    const auto [size, sum] = from_bytes<BlockHead>(next(sizeof(BlockHead)));
    require(checksum(next(size)) == sum);
    for (FieldReader fields(bytes); !fields.done();)
      visit({fields.number<Kind>(), fields.text(), fields.text(), fields.text()});
  }
}

}  // namespace mr::detail
