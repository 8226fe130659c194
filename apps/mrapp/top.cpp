#include "top.hpp"

#include <endian.h>

namespace mrapp {
namespace {

struct WriteFirst {
  std::uint64_t wanted;
  std::string first_line;

  void setup(mr::ReduceOutput& out) const { out.append(first_line); }
  void operator()(std::string_view /*order*/, auto& lines, mr::ReduceOutput& out) const {
    if (out.records_written() < wanted) out.write(*lines.begin());
  }
};

}  // namespace

Largest::Largest(std::uint64_t wanted) : wanted_(wanted) {
  if (wanted > 1'000'000)
    throw std::invalid_argument("--top can be at most 1,000,000; use sort for more");
}

void Largest::offer_count(std::string_view key, std::uint64_t count) {
  const std::uint64_t descending = htobe64(~count);
  order_.assign(reinterpret_cast<const char*>(&descending), sizeof descending).append(key);
  offer(order_, [&] { return std::string(key) + '\t' + std::to_string(count) + '\n'; });
}

mr::AnyJob merge_largest(const mr::AnyJob& first, std::uint64_t wanted,
                         const std::string& first_line, std::string_view suffix) {
  mr::AnyJob merge = mr::Job<std::string_view, std::string_view>("top")
                         .map(TopFile{}, [](const std::string& order, const std::string& line,
                                            auto& out) { out.emit(order, line); })
                         .reduce(WriteFirst{wanted, first_line})
                         .suffix(suffix);
  return mr::Job<>("top").stages([=](mr::Pipeline& pipeline) {
    const auto in_one_part = [merge](mr::Options& options) {
      options.reducers = 1;
      return merge;
    };
    pipeline.finish(mr::Job<>("top").choose(in_one_part), {pipeline.run(first)});
  });
}

}  // namespace mrapp
