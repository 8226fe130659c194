#include "jobs.hpp"
#include "top.hpp"

namespace mrapp {
namespace {

bool letters_only = false;
std::uint64_t top_words = 0;

struct CountWords {
  std::string letters;

  void operator()(std::string_view text, auto& out) {
    for (const auto word : mr::words(text)) {
      if (!letters_only) {
        out.emit(word, 1);
        continue;
      }
      letters.clear();
      for (const char byte : word) {
        const char lower = static_cast<char>(byte | ('a' - 'A'));
        if (lower >= 'a' && lower <= 'z') letters += lower;
      }
      if (!letters.empty()) out.emit(letters, 1);
    }
  }
};

struct KeepCommonestWords : Largest {
  void operator()(std::string_view word, auto& counts, auto& /*out*/) {
    offer_count(word, mr::sum(counts));
  }
};

mr::AnyJob choose_wordcount(const mr::Options& /*options*/) {
  auto job = mr::Job<std::string_view, std::uint64_t>("wordcount")
                 .map_blocks(CountWords{})
                 .combine(std::plus{});
  if (top_words == 0) return job;
  return merge_largest(job.reduce(KeepCommonestWords{Largest(top_words)}, TopFile{}), top_words);
}

}  // namespace

mr::AnyJob wordcount() {
  return mr::Job<>("wordcount", "Count each word")
      .example("books --letters --top 10 -o -")
      .option("--letters", letters_only, "Lowercase, and drop all but a-z and whitespace")
      .option("--top", top_words, top_help)
      .choose(choose_wordcount);
}

}  // namespace mrapp
