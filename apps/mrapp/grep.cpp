#include "file_label.hpp"
#include "jobs.hpp"
#include "line_matcher.hpp"

namespace mrapp {
namespace {

std::string pattern;
PatternOptions pattern_options;
bool extended = false;
bool inverted = false;
bool counting = false;
bool naming_files = false;

struct Selector {
  LineMatcher matcher;
  std::string delimiter;

  // Calls take(text, ending) for each record that is selected.
  void select(std::string_view text, const auto& take) {
    if (!pattern_options.lines) {
      if (matcher.matches(text) != inverted) take(text, delimiter);
      return;
    }
    const auto take_line = [&](mr::Line line) {
      take(line.text, line.ending.empty() ? "\n" : line.ending);
    };
    const char* passed = text.data();
    const auto take_up_to = [&](const char* end) {
      for (const mr::Line line : mr::lines({passed, end})) take_line(line);
    };
    matcher.start(text);
    while (const auto line = matcher.next()) {
      inverted ? take_up_to(line->text.data()) : take_line(*line);
      passed = line->ending.data() + line->ending.size();
    }
    if (inverted) take_up_to(text.data() + text.size());
  }
};

struct WriteSelected : Selector {
  void operator()(std::string_view text, auto& out) {
    select(text, [&](std::string_view record, std::string_view ending) {
      naming_files ? out.write(out.file(), ":", record, ending) : out.write(record, ending);
    });
  }
};

// The key is a file's number and the label of its count; without -H there is one key.
using CountJob = mr::Job<std::pair<std::uint32_t, std::string>, std::uint64_t>;

struct CountSelected : Selector {
  void operator()(std::string_view text, auto& out) {
    std::uint64_t count = 0;
    select(text, [&](std::string_view /*record*/, std::string_view /*ending*/) { ++count; });
    if (!naming_files) return out.emit({}, count);
    out.emit({out.file_index(), label_prefix(out) + out.file() + ':'}, count);
  }
  static void teardown(auto& out) {
    if (!naming_files) out.emit({}, 0);
  }
};

mr::AnyJob choose_grep(mr::Options& options) {
  if (extended && pattern_options.fixed) throw std::invalid_argument("give -E or -F, not both");
  pattern_options.lines = options.record_size == 0 && options.delimiter.empty();
  const Selector selector{LineMatcher(pattern, pattern_options), options.delimiter};
  const auto with_map = [](auto job, const auto& map) {
    return pattern_options.lines ? job.map_blocks(map) : job.map(map);
  };
  if (!counting) return with_map(mr::Job<>("grep"), WriteSelected{selector});
  options.reducers = 1;
  return with_map(CountJob("grep"), CountSelected{selector})
      .combine(std::plus{})
      .reduce([](const auto& key, auto& counts, auto& out) {
        out.write(name_in_label(key.second), std::to_string(mr::sum(counts)), "\n");
      });
}

}  // namespace

mr::AnyJob grep() {
  return mr::Job<>("grep", "Select the lines that match, in input order")
      .option("PATTERN", pattern, "An extended regular expression, over bytes")
      .option("-E,--extended-regexp", extended, "The default")
      .option("-F,--fixed-strings", pattern_options.fixed, "PATTERN is plain text")
      .option("-i,--ignore-case", pattern_options.any_case, "ASCII letters match in either case")
      .option("-v,--invert-match", inverted, "Select the lines that do not match")
      .option("-w,--word-regexp", pattern_options.whole_words, "Match only whole words")
      .option("-c,--count", counting, "Write only the number of lines; with -H, for each file")
      .option("-H,--with-filename", naming_files, "Put the file's name before each line")
      .choose(choose_grep);
}

}  // namespace mrapp
