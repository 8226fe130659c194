#include "jobs.hpp"
#include "sort_order.hpp"

namespace mrapp {
namespace {

OrderOptions order_options;

// The value is what the key does not tell of the record: what follows it, or else all.
struct EmitKeyed {
  SortOrder order;
  bool lines;

  void operator()(std::string_view text, auto& out) {
    if (!lines) return emit(text, text, out);
    for (const mr::Line line : mr::lines(text)) {
      const std::size_t carriage_return = line.ending.size() == 2 ? 1 : 0;
      emit(line.text, {line.text.data(), line.text.size() + carriage_return}, out);
    }
  }

  void emit(std::string_view compared, std::string_view whole, auto& out) {
    const std::string_view key = order.key_of(compared);
    out.emit(key, order.key_is_prefix() ? whole.substr(key.size()) : whole);
  }
};

struct WriteRecords {
  bool key_is_prefix;
  bool unique;
  std::string ending;

  void operator()(std::string_view key, auto& records, auto& out) const {
    for (const std::string_view rest : records) {
      out.write(key_is_prefix ? key : std::string_view(), rest, ending);
      if (unique) return;
    }
  }
};

mr::AnyJob choose_sort(const mr::Options& options) {
  const SortOrder order(order_options, options);
  const bool lines = options.record_size == 0 && options.delimiter.empty();
  const bool unique = order_options.unique;
  mr::Job<std::string_view, std::string_view> job("sort");
  lines ? job.map_blocks(EmitKeyed{order, true}) : job.map(EmitKeyed{order, false});
  return job.partition_by_range(unique ? mr::EqualKeys::together : mr::EqualKeys::may_split)
      .reduce(WriteRecords{order.key_is_prefix(), unique, lines ? "\n" : options.delimiter});
}

}  // namespace

mr::AnyJob sort() {
  mr::Job<> job("sort", "Sort lines or fixed records, stably, in byte order");
  order_options.add_to(job);
  return job.choose(choose_sort);
}

}  // namespace mrapp
