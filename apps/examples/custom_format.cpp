// A reader and a writer of one's own: log entries that run over several lines, in; CSV, out.
#include <mr/mapreduce.hpp>

// An entry is a line, and the indented lines after it.
class Entries : public mr::Reader<std::string_view> {
 public:
  mr::ReaderTraits traits() const override { return {.text = true, .splits_compressed = true}; }

  // The split before this one reads the entry that it began to its end.
  void start(mr::Cursor& in) override {
    in.skip_to_line();
    while (in.begin() > 0 && !in.done() && in.peek(1).starts_with(' ')) {
      in.skip(in.peek_line(0).value_or(mr::Line{}).size());
    }
  }

  bool read(mr::Cursor& in, std::string_view& entry) override {
    if (in.done()) return false;
    std::size_t size = 0;
    for (auto line = in.peek_line(0); line && (size == 0 || line->text.starts_with(' '));
         line = in.peek_line(size)) {
      size += line->size();
    }
    entry = in.peek(size).substr(0, size);
    in.skip(size);
    return true;
  }
};

struct Csv {
  static constexpr mr::WriterTraits writer_traits{.extension = ".csv"};

  static void begin(mr::Part& part) { part.write("level,entries\n"); }
  static void write(mr::Part& part, std::string_view level, std::uint64_t entries) {
    std::string quoted;
    for (const char letter : level) quoted.append(letter == '"' ? 2 : 1, letter);
    part.write("\"", quoted, "\",", std::to_string(entries), "\n");
  }
};

int main(int argc, char** argv) {
  auto job = mr::Job<std::string, std::uint64_t>("levels")
                 .map(Entries{}, [](std::string_view entry,
                                    auto& out) { out.emit(*mr::words(entry).begin(), 1); })
                 .reduce([](auto& level, auto& ones, auto& out) { out.emit(level, mr::sum(ones)); },
                         Csv{});
  return mr::main(argc, argv, job);
}
