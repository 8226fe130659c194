#include "stream/config.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <charconv>
#include <filesystem>
#include <stdexcept>

namespace mrapp {
namespace {

const std::map<std::string, std::string>& current_names() {
  static const std::map<std::string, std::string> by_old_name{
      {"map.input.file", "mapreduce.map.input.file"},
      {"map.input.length", "mapreduce.map.input.length"},
      {"map.input.start", "mapreduce.map.input.start"},
      {"map.output.key.field.separator", "mapreduce.map.output.key.field.separator"},
      {"mapred.job.id", "mapreduce.job.id"},
      {"mapred.job.name", "mapreduce.job.name"},
      {"mapred.map.max.attempts", "mapreduce.map.maxattempts"},
      {"mapred.max.split.size", "mapreduce.input.fileinputformat.split.maxsize"},
      {"mapred.min.split.size", "mapreduce.input.fileinputformat.split.minsize"},
      {"mapred.output.compress", "mapreduce.output.fileoutputformat.compress"},
      {"mapred.output.compression.codec", "mapreduce.output.fileoutputformat.compress.codec"},
      {"mapred.output.key.comparator.class", "mapreduce.job.output.key.comparator.class"},
      {"mapred.partitioner.class", "mapreduce.job.partitioner.class"},
      {"mapred.reduce.max.attempts", "mapreduce.reduce.maxattempts"},
      {"mapred.reduce.tasks", "mapreduce.job.reduces"},
      {"mapred.task.id", "mapreduce.task.attempt.id"},
      {"mapred.task.is.map", "mapreduce.task.ismap"},
      {"mapred.task.partition", "mapreduce.task.partition"},
      {"mapred.task.timeout", "mapreduce.task.timeout"},
      {"mapred.text.key.comparator.options", "mapreduce.partition.keycomparator.options"},
      {"mapred.text.key.partitioner.options", "mapreduce.partition.keypartitioner.options"},
      {"mapred.textoutputformat.separator", "mapreduce.output.textoutputformat.separator"},
      {"mapred.tip.id", "mapreduce.task.id"},
      {"mapred.work.output.dir", "mapreduce.task.output.dir"}};
  return by_old_name;
}

[[noreturn]] void refuse(const std::string& what) {
  throw std::invalid_argument(what + " is not supported");
}

// Keeps track of which properties have been understood.
class Properties {
 public:
  explicit Properties(const std::map<std::string, std::string>& all) : unread_(all) {}

  std::string text(const std::string& name, const std::string& otherwise = {}) {
    const auto entry = unread_.extract(name);
    return entry ? entry.mapped() : otherwise;
  }
  template <class Number>
  Number number(const std::string& name, Number otherwise) {
    const std::string digits = text(name, std::to_string(otherwise));
    const auto [end, error] =
        std::from_chars(digits.data(), digits.data() + digits.size(), otherwise);
    if (error != std::errc{} || *end != '\0')
      throw std::invalid_argument(name + " must be a whole number");
    return otherwise;
  }
  bool flag(const std::string& name, bool otherwise) {
    const std::string word = text(name);
    return otherwise ? !re2::RE2::FullMatch(word, "(?i)false")
                     : re2::RE2::FullMatch(word, "(?i)true");
  }
  // The class's own name, which must be one of those known; the first if it is not set.
  std::string java_class(const std::string& name, const std::vector<std::string>& known) {
    const std::string given = text(name, known[0]);
    std::string own = given.substr(given.rfind('.') + 1);
    const bool hadoops = own == given || given.starts_with("org.apache.hadoop.");
    if (!hadoops || std::count(known.begin(), known.end(), own) == 0) refuse(name + '=' + given);
    return own;
  }
  LineSplit line_split(const std::string& side) {
    LineSplit split{text("stream." + side + ".output.field.separator", "\t"),
                    number("stream.num." + side + ".output.key.fields", 1U)};
    if (split.separator.empty()) refuse("an empty separator");
    return split;
  }

  const std::map<std::string, std::string>& unread() const { return unread_; }

  // The rest only tune a cluster, or are the scripts' own.
  void refuse_those_that_shape_the_result() const {
    const re2::RE2 shaping(
        R"(stream\..*|(mapred|mapreduce)\.(.*\.class|.*groupfn.*|.*\.env(\..*)?|.*linespermap|.*skip\.max.*|)"
        R"(.*failures\.(max)?percent|.*line\.maxlength|(job\.)?cache\.(files|archives)|output\.basename))"
        R"(|textinputformat\.record\.delimiter|aggregate\..*)");
    for (const auto& [name, value] : unread_) {
      if (re2::RE2::FullMatch(name, shaping)) refuse("the property " + name);
    }
  }

 private:
  std::map<std::string, std::string> unread_;
};

// At spaces, with no shell: quotes group, a quote ends its token, and there are no escapes.
// Hadoop drops an empty token, even a quoted one.
Command split_command(const std::string& flag, const std::string& text) {
  if (re2::RE2::FullMatch(text, R"(org\.apache\.hadoop\.mapred\.lib\.Identity(Mapper|Reducer))"))
    return {};
  if (re2::RE2::FullMatch(text, R"((org|com|net|edu)(\.\w+)*\.[A-Z]\w+)"))
    refuse("the Java class " + text);
  Command tokens;
  for (std::size_t at = 0; (at = text.find_first_not_of(' ', at)) != std::string::npos;) {
    const bool quoted = text[at] == '"' || text[at] == '\'';
    const std::size_t end = quoted ? text.find(text[at], at + 1) : text.find_first_of(" '\"", at);
    if (quoted && end == std::string::npos)
      throw std::invalid_argument("a quote is not closed in the command of " + flag);
    tokens.push_back(quoted ? text.substr(at + 1, end - at - 1) : text.substr(at, end - at));
    at = quoted ? end + 1 : end;
  }
  if (std::erase(tokens, "") > 0 && tokens.empty())
    throw std::invalid_argument("the command of " + flag + " is empty");
  return tokens;
}

bool is_aggregate(const std::string& command) {
  return re2::RE2::FullMatch(command, "(?i)aggregate");
}

std::pair<std::string, std::string> split_assignment(const char* flag, const std::string& entry) {
  const std::size_t equals = entry.find('=');
  if (equals != std::string::npos) return {entry.substr(0, equals), entry.substr(equals + 1)};
  // Unless it looks like a property's name, it may be a secret that has lost its own.
  const bool is_name = re2::RE2::FullMatch(entry, R"([a-z]+(\.[a-zA-Z]+)+)");
  throw std::invalid_argument(
      fmt::format("{} takes NAME=VALUE, and {} has no =", flag, is_name ? entry : "one of them"));
}

// Java counts UTF-16 units. No character is cut in two.
std::string first_characters(const std::string& text, std::int64_t count) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto byte = static_cast<unsigned char>(text[at]);
    count -= byte >= 0xf0 ? 2 : (byte & 0xc0U) == 0x80 ? 0 : 1;
    if (count < 0) return text.substr(0, at);
  }
  return text;
}

std::map<std::string, std::string> read_files(const std::vector<std::string>& given) {
  std::map<std::string, std::string> files;
  for (const std::string& entry : given) {
    const std::size_t hash = std::filesystem::exists(entry) ? std::string::npos : entry.rfind('#');
    const auto path =
        (std::filesystem::absolute(entry.substr(0, hash)) / "").lexically_normal().parent_path();
    const std::string name =
        hash == std::string::npos ? path.filename().string() : entry.substr(hash + 1);
    if (name.empty() || name == "." || name == ".." || name.find('/') != std::string::npos) {
      throw std::invalid_argument("-files " + entry + ": the name after # must be a plain one");
    }
    if (files.try_emplace(name, path).first->second != path) {
      throw std::invalid_argument("two of the -files are named " + name);
    }
  }
  return files;
}

void read_options(Properties& given, mr::Options& options) {
  // Hadoop's default is one, and a fixed split size keeps a script's view the same at any rank
  // count.
  options.reducers = given.number("mapreduce.job.reduces", std::max(options.reducers, 1U));
  const std::string sizes = "mapreduce.input.fileinputformat.split.";
  const auto split = std::max(given.number<std::uint64_t>(sizes + "minsize", 1),
                              given.number<std::uint64_t>(sizes + "maxsize", 64 << 20));
  if (options.split_size == 0) options.split_size = split;
  options.attempts = std::max(given.number("mapreduce.map.maxattempts", options.attempts),
                              given.number("mapreduce.reduce.maxattempts", 1U));
  if (given.flag("mapreduce.output.fileoutputformat.compress", false)) {
    const std::string name = "mapreduce.output.fileoutputformat.compress.codec";
    const std::string codec =
        given.java_class(name, {"DefaultCodec", "GzipCodec", "ZStandardCodec"});
    if (codec == "DefaultCodec") refuse("compressed output with no " + name);
    options.compress = codec == "GzipCodec" ? "gzip" : "zstd";
  }
}

}  // namespace

StreamConfig::StreamConfig(const StreamFlags& flags, mr::Options& options)
    : mapper(split_command("-mapper", flags.mapper)),
      aggregates(is_aggregate(flags.reducer)),
      lazy_output(flags.lazy_output),
      files(read_files(flags.files)),
      environment(flags.environment) {
  if (!aggregates) reducer = split_command("-reducer", flags.reducer);
  if (!is_aggregate(flags.combiner)) combiner = split_command("-combiner", flags.combiner);
  // A shipped script may be named by the path that it was shipped from.
  for (Command* command : {&mapper, &reducer, &combiner}) {
    for (const auto& [name, path] : files) {
      std::error_code ignored;
      if (!command->empty() && command->front().find('/') != std::string::npos &&
          std::filesystem::equivalent(command->front(), path, ignored)) {
        command->front() = name;
      }
    }
  }
  for (const std::string& entry : flags.properties) {
    const auto [name, value] = split_assignment("-D", entry);
    properties[current_names().contains(name) ? current_names().at(name) : name] = value;
  }

  Properties given(properties);
  read_options(given, options);
  map_only = options.reducers == 0 || flags.reducer == "NONE";
  map_output = given.line_split("map");
  reduce_output = given.line_split("reduce");
  reduce_input_separator = given.text("stream.reduce.input.field.separator", "\t");
  // Unless a property says how, a combiner's line is cut where it was joined.
  combiner_output = reduce_output;
  if (!properties.contains("stream.num.reduce.output.key.fields") &&
      map_output.separator == reduce_output.separator) {
    combiner_output = map_output;
  }
  output_separator = given.text("mapreduce.output.textoutputformat.separator", "\t");
  exit_status_counts = given.flag("stream.non.zero.exit.is.failure", true);
  timeout = given.number("mapreduce.task.timeout", 600'000U) / 1000.0;
  map_input_separator = given.text("stream.map.input.field.separator", "\t");
  if (given.flag("stream.map.input.ignoreKey", true)) map_input_separator.reset();
  truncate_limit = given.number("stream.jobconf.truncate.limit", truncate_limit);
  given.java_class("mapreduce.job.inputformat.class", {"TextInputFormat"});
  given.java_class("mapreduce.job.outputformat.class", {"TextOutputFormat"});
  for (const char* name :
       {"stream.map.input", "stream.map.output", "stream.reduce.input", "stream.reduce.output"}) {
    given.java_class(name, {"text"});
  }

  const std::string separator = given.text("mapreduce.map.output.key.field.separator", "\t");
  std::string fields = given.text("mapreduce.partition.keypartitioner.options");
  if (const auto count = given.number("num.key.fields.for.partition", 0U))
    fields = "-k1," + std::to_string(count);
  if (given.java_class("mapreduce.job.partitioner.class",
                       {"HashPartitioner", "KeyFieldBasedPartitioner"}) != "HashPartitioner") {
    partitioner.emplace(fields, separator);
  }
  if (given.java_class("mapreduce.job.output.key.comparator.class",
                       {"Text$Comparator", "KeyFieldBasedComparator"}) != "Text$Comparator") {
    comparator.emplace(given.text("mapreduce.partition.keycomparator.options"), separator);
    if (comparator->empty()) comparator.reset();
  }
  given.refuse_those_that_shape_the_result();

  for (const auto& [name, value] : given.unread()) {
    secrets.push_back({value, name});
    if (truncate_limit >= 0) secrets.push_back({first_characters(value, truncate_limit), name});
  }
  for (const std::string& entry : environment) {
    const auto [name, value] = split_assignment("-cmdenv", entry);
    secrets.push_back({value, name});
  }
  for (const Command* command : {&mapper, &combiner, &reducer}) {
    for (std::size_t index = 1; index < command->size(); ++index) {
      const std::string& word = (*command)[index];
      std::error_code ignored;
      if (!ships(word) && !std::filesystem::exists(word, ignored))
        secrets.push_back({word, fmt::format("argument {}", index)});
    }
  }
}

bool StreamConfig::ships(const std::string& word) const {
  const auto path = std::filesystem::path(word).lexically_normal();
  return !path.empty() && files.contains(*path.begin());
}

std::string StreamConfig::outline(const Command& command) const {
  // With no shell, NAME=VALUE in front is taken for the program.
  const std::size_t equals = command[0].find('=');
  std::string text =
      equals == std::string::npos ? command[0] : command[0].substr(0, equals) + "=...";
  for (std::size_t index = 1; index < command.size(); ++index) {
    const std::string& word = command[index];
    std::error_code ignored;
    if (ships(word) || std::filesystem::is_regular_file(word, ignored)) {
      text += ' ' + word;
    } else if (!text.ends_with("...")) {
      text += " ...";
    }
  }
  return text;
}

std::vector<std::string> StreamConfig::side_data() const {
  std::vector<std::string> paths;
  for (const auto& [name, path] : files) paths.push_back(path);
  // A script that is named by its full path, alone or after its interpreter.
  for (const Command* command : {&mapper, &combiner, &reducer}) {
    for (std::size_t i = 0; i < std::min<std::size_t>(command->size(), 2); ++i) {
      std::error_code ignored;
      const std::string& word = (*command)[i];
      if (word.starts_with('/') && std::filesystem::is_regular_file(word, ignored))
        paths.push_back(word);
    }
  }
  return paths;
}

void StreamConfig::add_variables(const std::map<std::string, std::string>& task_properties,
                                 std::map<std::string, std::string>& variables) const {
  const auto add = [&](std::string name, const std::string& value) {
    std::replace_if(
        name.begin(), name.end(), [](unsigned char byte) { return std::isalnum(byte) == 0; }, '_');
    variables[name] = truncate_limit < 0 ? value : first_characters(value, truncate_limit);
  };
  for (const auto& [name, value] : task_properties) add(name, value);
  for (const auto& [old_name, name] : current_names()) {
    if (task_properties.contains(name)) add(old_name, task_properties.at(name));
  }
}

}  // namespace mrapp
