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
bool only_matches = false;
bool only_names = false;
std::vector<std::string> more_patterns;
std::vector<std::string> pattern_files;

// Each on a line. Empty if -f has named only empty files.
std::optional<std::string> all_patterns() {
  if (more_patterns.empty() && pattern_files.empty()) return pattern;
  std::string joined;
  for (const std::string& each : more_patterns) joined.append(each) += '\n';
  mr::read_all(mr::WholeFiles{}, pattern_files, [&](std::string_view text) {
    if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
    for (const mr::Line line : mr::lines(text)) joined.append(line.text) += '\n';
  });
  return joined.empty() ? std::nullopt : std::optional(joined.substr(0, joined.size() - 1));
}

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
    const auto write = [&](std::string_view record, std::string_view ending) {
      naming_files ? out.write(out.file(), ":", record, ending) : out.write(record, ending);
    };
    select(text, [&](std::string_view record, std::string_view ending) {
      if (!only_matches) return write(record, ending);
      for (std::size_t from = 0; const auto part = matcher.next_part(record, from);)
        write(*part, pattern_options.lines ? "\n" : ending);
    });
  }
};

// The key is a file's number and the label of its count; without -H there is one key.
using CountJob = mr::Job<std::pair<std::uint32_t, std::string>, std::uint64_t>;

struct CountSelected : Selector {
  void operator()(std::string_view text, auto& out) {
    std::uint64_t count = 0;
    select(text, [&](std::string_view /*record*/, std::string_view /*ending*/) { ++count; });
    if (!naming_files && !only_names) return out.emit({}, count);
    if (count > 0 || !only_names)
      out.emit({out.file_index(), label_prefix(out) + out.file() + (only_names ? "" : ":")}, count);
  }
  static void teardown(auto& out) {
    if (!naming_files && !only_names) out.emit({}, 0);
  }
};

// As for GNU grep, -e and -f take the place of PATTERN. Every -o but the one that names OUT is
// GNU's.
void translate_grep_flags(std::vector<std::string>& arguments) {
  constexpr std::string_view switches = "EFivwcHl";
  bool has_patterns = false;
  std::vector<std::size_t> with_o;
  bool names_output = false;
  for (std::size_t i = 0; i < arguments.size() && arguments[i] != "--"; ++i) {
    const std::string& word = arguments[i];
    const std::string name = word.substr(0, word.find('='));
    names_output |= name == "--output";
    has_patterns |= name == "--regexp" || name == "--file";
    if (word == "--regexp" || word == "--file") ++i;
    if (!word.starts_with('-') || word.starts_with("--")) continue;
    const std::size_t last = word.find_first_not_of(std::string(switches) + 'o', 1);
    const bool takes_pattern = last != word.npos && (word[last] == 'e' || word[last] == 'f');
    if (word.find('o') < last) with_o.push_back(i);
    has_patterns |= takes_pattern;
    if (takes_pattern && last + 1 == word.size()) ++i;
  }
  if (!names_output && !with_o.empty()) with_o.pop_back();
  for (const std::size_t i : with_o) {
    arguments[i].erase(arguments[i].find('o'), 1);
    if (arguments[i] == "-") arguments[i] = "--only-matching";
  }
  if (!with_o.empty()) arguments.insert(arguments.begin(), "--only-matching");
  if (has_patterns) arguments.insert(arguments.begin(), "");
}

mr::AnyJob choose_grep(mr::Options& options) {
  if (extended && pattern_options.fixed) throw std::invalid_argument("give -E or -F, not both");
  pattern_options.lines = options.record_size == 0 && options.delimiter.empty();
  pattern_options.finds_parts = only_matches;
  const Selector selector{LineMatcher(all_patterns(), pattern_options), options.delimiter};
  const auto with_map = [](auto job, const auto& map) {
    for (const std::string& path : pattern_files) job.side_data(path);
    job.split_compressed(mr::SplitCompressed::if_sizes_are_stored);
    return pattern_options.lines ? job.map_blocks(map) : job.map(map);
  };
  if (!counting && !only_names) return with_map(mr::Job<>("grep"), WriteSelected{selector});
  options.reducers = 1;
  return with_map(CountJob("grep"), CountSelected{selector})
      .combine(std::plus{})
      .reduce([](const auto& key, auto& counts, auto& out) {
        out.write(name_in_label(key.second), only_names ? "" : std::to_string(mr::sum(counts)),
                  "\n");
      });
}

}  // namespace

mr::AnyJob grep() {
  return mr::Job<>("grep", "Select the lines that match, in input order")
      .example("-i 'error|timeout' logs -o -")
      .option("PATTERN", pattern, "An extended regular expression, over bytes")
      .option("-e,--regexp", more_patterns, "A pattern, in place of PATTERN; may be repeated")
      .option("-f,--file", pattern_files, "A file with a pattern on each line")
      .option("--only-matching", only_matches, "Write only what matches; or -o, before -o OUT")
      .option("-l,--files-with-matches", only_names, "Write only the names of the files")
      .option("-E,--extended-regexp", extended, "The default")
      .option("-F,--fixed-strings", pattern_options.fixed, "PATTERN is plain text")
      .option("-i,--ignore-case", pattern_options.any_case, "ASCII letters match in either case")
      .option("-v,--invert-match", inverted, "Select the lines that do not match")
      .option("-w,--word-regexp", pattern_options.whole_words, "Match only whole words")
      .option("-c,--count", counting, "Write only the number of lines; with -H, for each file")
      .option("-H,--with-filename", naming_files, "Put the file's name before each line")
      .rewrite_arguments(translate_grep_flags)
      .choose(choose_grep);
}

}  // namespace mrapp
