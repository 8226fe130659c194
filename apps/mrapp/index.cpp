#include "file_label.hpp"
#include "jobs.hpp"

namespace mrapp {
namespace {

// A word, then a file's number and label: so a word's files come in input order.
using Posting = std::tuple<std::string, std::uint32_t, std::string>;

struct EmitPostings {
  Posting posting;

  void operator()(std::string_view text, auto& out) {
    auto& [word, number, file] = posting;
    number = out.file_index();
    file = label_prefix(out) + escaped_name(out.file());
    for (const std::string_view each : mr::words(text)) {
      word = each;
      out.emit(posting, 1);
    }
  }
};

// A list is written as it comes, since it may name a million files.
void write_postings(const Posting& first, mr::Values<std::uint64_t, Posting>& counts,
                    mr::ReduceOutput& out) {
  out.append(std::get<0>(first));
  Posting current = first;
  std::uint64_t total = 0;
  const auto end_file = [&] {
    out.append("\t", name_in_label(std::get<2>(current)), ":", std::to_string(total));
  };
  for (const std::uint64_t count : counts) {
    if (Posting posting = counts.key(); posting != current) {
      end_file();
      current = std::move(posting);
      total = 0;
    }
    total += count;
  }
  end_file();
  out.write("\n");
}

}  // namespace

mr::AnyJob index() {
  return mr::Job<Posting, std::uint64_t>("index", "For each word, the files that hold it")
      .example("books -o index")
      .map_blocks(EmitPostings{})
      .combine(std::plus{})
      .group_by([](const Posting& posting) -> const std::string& { return std::get<0>(posting); })
      .reduce(&write_postings);
}

}  // namespace mrapp
