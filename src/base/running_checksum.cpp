// Apart from checksum(), which is inlined for short keys: this is for long input, and takes the
// widest vectors that the processor has.
#define XXH_STATIC_LINKING_ONLY
#if MR_XXHASH_DISPATCH
#include <xxh_x86dispatch.h>
#else
#include <xxhash.h>
#endif

#include "base/checksum.hpp"

namespace mr::detail {

struct RunningChecksum::State {
  XXH3_state_t xxh3{};
};

RunningChecksum::RunningChecksum() : state_(std::make_unique<State>()) {
  XXH3_64bits_reset(&state_->xxh3);
}

RunningChecksum::~RunningChecksum() = default;

void RunningChecksum::add(std::string_view bytes) {
  XXH3_64bits_update(&state_->xxh3, bytes.data(), bytes.size());
}

std::uint64_t RunningChecksum::value() const { return XXH3_64bits_digest(&state_->xxh3); }

}  // namespace mr::detail
