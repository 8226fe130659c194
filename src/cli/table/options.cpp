#include <charconv>
#include <sstream>

#include "base/text.hpp"
#include "cli/parsing.hpp"
#include "cli/table/command.hpp"

namespace mr::detail {
namespace {

template <class Number>
bool read_positive(std::string_view text, Number& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc{} && end == text.data() + text.size() && number > 0;
}

bool read_rule(const std::string& name, std::string_view value, Family& family) {
  if (name == "versions") return value == "all" || read_positive(value, family.versions);
  if (name == "compression") return (family.compressed = value == "snappy") || value == "none";
  const std::map<char, std::uint64_t> units{{'s', 1}, {'m', 60}, {'h', 3600}, {'d', 86400}};
  std::uint32_t count = 0;
  if (name != "age" || value.empty() || !units.contains(value.back()) ||
      !read_positive(value.substr(0, value.size() - 1), count)) {
    return false;
  }
  family.age = count * units.at(value.back());
  return true;
}

Family read_family(const std::string& text) {
  Family family{text.substr(0, text.find_first_of(":,"))};
  std::istringstream rules(text.substr(std::min(family.name.size() + 1, text.size())));
  for (std::string rule; std::getline(rules, rule, ',');) {
    const std::size_t equals = std::min(rule.find('='), rule.size());
    if (!read_rule(rule.substr(0, equals),
                   std::string_view(rule).substr(std::min(equals + 1, rule.size())), family)) {
      refuse("the family " + quote(text) +
             " is not understood; write it as F, F:versions=3, F:age=7d or "
             "F:versions=3,age=12h,compression=none, and give --family again for another");
    }
  }
  tables::require_name("family", family.name);
  return family;
}

// Each use of it has one value, which CLI11 leaves as it is.
CLI::Option* add_repeated(CLI::App& app, const char* name, const char* type, const char* help,
                          const std::function<void(std::string)>& take) {
  return app.add_option(name)
      ->description(help)
      ->type_name(type)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->each(take);
}

CLI::Option* add_list(CLI::App& app, const char* name, std::vector<std::string>& list,
                      const char* help) {
  return add_repeated(app, name, "F", help,
                      [&list](std::string each) { list.push_back(std::move(each)); });
}

void add_times(CLI::App& app, Filter& filter) {
  app.add_option("--from", filter.from, "The earliest time, in microseconds")
      ->transform(whole_number(true))
      ->type_name("T");
  app.add_option("--until", filter.until, "The time after the latest")
      ->transform(whole_number(true))
      ->type_name("T");
}

void add_filter(CLI::App& app, Filter& filter) {
  add_list(app, "--family", filter.columns,
           "Only this family, or the column F:Q; it may be repeated");
  add_repeated(app, "--qualifier", "REGEX", "Only qualifiers that match it whole",
               [&filter](std::string pattern) { filter.qualifier = std::move(pattern); });
  add_times(app, filter);
  add_repeated(app, "--versions", "N|all", "Of each column, after the other filters (1)",
               [&filter](const std::string& text) {
                 filter.versions = all_versions;
                 if (text != "all" && !read_positive(text, filter.versions))
                   refuse("--versions takes a whole number above 0, or all");
               });
}

}  // namespace

bool take_load_verb(std::vector<std::string>& arguments) {
  // Every option that may come before the verb has a value.
  auto verb = arguments.begin();
  while (verb != arguments.end() && verb->starts_with("--") && verb + 1 != arguments.end())
    verb += verb->find('=') == std::string::npos && *verb != "--quiet" ? 2 : 1;
  if (verb == arguments.end() || *verb != "load") return false;
  arguments.erase(verb);
  return true;
}

TableCommand read_table_command(const std::string& program, std::vector<std::string> arguments,
                                Options& options) {
  TableCommand command;
  CLI::App app("Versioned sorted tables, in a directory or in the chunk store", program);
  app.require_subcommand(1);
  add_database_options(app, options);
  app.add_option("--store", options.store, "The chunk store, if the database is in it")
      ->type_name("DIR");
  add_size(app, "--memory", options.memory,
           "For each tablet server, such as 512M (half of its share)");
  add_time(app, "--worker-timeout", options.worker_timeout, "A rank silent so long is dead (30)");
  app.add_flag("--quiet", options.quiet, "Print no summary");

  std::map<std::string, std::pair<std::size_t, std::size_t>> counts;
  const auto add = [&](const char* verb, const char* help, const char* words = nullptr,
                       std::size_t least = 0, std::size_t most = 0) -> CLI::App& {
    CLI::App& sub = *app.add_subcommand(verb, help)
                         ->fallthrough()
                         ->footer("Name the database with --db DIR or $MRAPP_DB. " + program +
                                  " --help has the other options.");
    if (words != nullptr) sub.add_option("NAME", command.table, "The table")->required();
    if (most > 0)
      add_paths(sub, "WORDS", command.words, words)
          ->description(std::string(words) + "; put -- before one that starts with -");
    counts[verb] = {least, most};
    return sub;
  };
  CLI::App& create = add("create", "Make a table, and the database if there is none", "");
  CLI::App& alter = add("alter", "Add or drop families, or change their rules", "");
  for (CLI::App* sub : {&create, &alter}) {
    add_repeated(
        *sub, "--family", "F[:RULES]",
        "Rules are versions=N, age=7d and compression=none, with commas; it may be repeated",
        [&](const std::string& text) { command.families.push_back(read_family(text)); })
        ->required(sub == &create);
    add_size(*sub, "--tablet-size", command.tablet_size, "A larger tablet is split (200M)");
  }
  create
      .add_option("--splits", command.splits,
                  "Rows at which its first tablets start, one on each line")
      ->type_name("FILE");
  add_list(alter, "--drop-family", command.dropped, "With all its cells");
  add("ls", "List the tables");
  add("describe", "Show a table's rules, and its use of disk and memory", "")
      .add_flag("--json", command.json, "For scripts");
  add("drop", "Remove a table", "");
  CLI::App& grant = add("grant", "Let a role read or write families", "ROLE", 1, 1);
  add_list(grant, "--read", command.read, "It may be repeated");
  add_list(grant, "--write", command.write, "It may be repeated");
  grant.add_flag("--revoke", command.revoke, "Take these away");
  add("compact", "Rewrite a table, and free what was deleted or has expired", "");
  CLI::App& check = add("check", "Verify every byte of the database");
  check.add_option("NAME", command.table, "Only this table's SSTables");
  check.add_flag("--accept-loss", command.accept_loss,
                 "Give up what is damaged, so that the rest can be used");
  add("put", "Set a cell", "ROW F:Q VALUE", 3, 3)
      .add_option("--time", command.time, "In microseconds (now)")
      ->transform(whole_number(true))
      ->type_name("T");
  add_filter(add("get", "Print rows, as JSON Lines", "ROW...", 1, SIZE_MAX), command.filter);
  add_times(add("delete", "Delete a row, or a family or column of it", "ROW [F[:Q]]", 1, 2),
            command.filter);
  add("apply", "Make row mutations, in order", "FILE...", 1, SIZE_MAX);
  add("load", "Add cells in any order, as a job that commits them at once");
  CLI::App& scan = add("scan", "Print a range of rows, as JSON Lines", "");
  scan.add_option("--start", command.range.start, "The first row")->type_name("ROW");
  scan.add_option("--end", command.range.end, "The row after the last")->type_name("ROW");
  add_repeated(scan, "--prefix", "P", "Only rows that start so",
               [&](std::string prefix) { command.prefix = std::move(prefix); });
  add_filter(scan, command.filter);
  scan.add_option("--limit", command.limit, "At most so many")
      ->transform(whole_number(false))
      ->type_name("ROWS");
  parse(app, std::move(arguments));

  command.verb = app.get_subcommands().at(0)->get_name();
  const auto [least, most] = counts.at(command.verb);
  const std::string help = "; see " + program + ' ' + command.verb + " --help";
  if (command.words.size() < least || command.words.size() > most || command.verb == "load")
    refuse((command.words.size() > most ? "too many arguments" : "too few arguments") + help);
  if (command.verb == "grant" && command.read.empty() && command.write.empty())
    refuse("give --read or --write" + help);
  if (command.verb == "alter" && command.families.empty() && command.dropped.empty() &&
      command.tablet_size == 0)
    refuse("name a change" + help);
  if (command.verb == "create") tables::require_name("table", command.table);
  take_default_database(options);
  if (options.db.empty()) refuse("name the database with --db or $MRAPP_DB");
  return command;
}

}  // namespace mr::detail
