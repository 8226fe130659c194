#include "mr/read_all.hpp"

#include "format/read/cursor_reader.hpp"

namespace mr::detail {

void read_all(std::unique_ptr<AnyReader> reader, const std::vector<std::string>& inputs,
              const std::function<void(const void*)>& visit) {
  // Only what a record needs is ever touched.
  CursorReader records(std::move(reader), Budget{4 * GiB});
  for (InputFile& file : list_inputs(inputs, "").files) {
    records.check(file, false);
    std::uint64_t offset = 0;
    for (const auto& [name, size] :
         file.splits ? *file.splits : std::vector<Split>{{"", file.extent()}}) {
      records.open(file, std::exchange(offset, offset + size), size, name);
      while (const auto chunk = records.next(Unit::record)) visit(chunk->object);
    }
  }
}

}  // namespace mr::detail
