#include "cli/parsing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "base/errors.hpp"
#include "base/host/machine.hpp"

namespace mr::detail {

namespace {

// The fewest letters to add, drop, change or swap.
std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector rows(from.size() + 1, std::vector<std::size_t>(to.size() + 1));
  for (std::size_t i = 0; i <= from.size(); ++i) {
    for (std::size_t j = 0; j <= to.size(); ++j) {
      std::size_t& cost = rows[i][j] = i + j;
      if (i == 0 || j == 0) continue;
      cost = std::min({rows[i - 1][j] + 1, rows[i][j - 1] + 1,
                       rows[i - 1][j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1])
        cost = std::min(cost, rows[i - 2][j - 2] + 1);
    }
  }
  return rows.back().back();
}

// Slurm's minutes:seconds, hours:minutes:seconds, days-hours, days-hours:minutes and
// days-hours:minutes:seconds. A bare number stays, and is seconds.
std::string from_slurm_time(std::string& text) {
  if (text.find_first_not_of("0123456789:-") != std::string::npos || text.starts_with('-') ||
      text.find_first_of(":-") == std::string::npos)
    return {};
  const std::size_t dash = text.find('-');
  const auto fields = CLI::detail::split(text.substr(dash + 1), ':');
  const auto is_bad = [](const std::string& field) {
    return field.empty() || field.find('-') != field.npos;
  };
  if (fields.size() > 3 || text.ends_with(':') || std::ranges::any_of(fields, is_bad))
    return "it must be like 90m, 1:30:00 or 2-00:00:00";
  double seconds = dash == std::string::npos ? 0 : 86400 * std::strtod(text.c_str(), nullptr);
  double unit = dash == std::string::npos && fields.size() == 2 ? 60 : 3600;
  for (const std::string& field : fields)
    seconds += std::exchange(unit, unit / 60) * std::strtod(field.c_str(), nullptr);
  text = fmt::format("{:.0f}", seconds);
  return {};
}

}  // namespace

std::string suggestion(const std::string& typed, const std::vector<std::string>& names) {
  if (names.empty() || typed.size() > 40) return {};
  const auto cost = [&](const std::string& name) {
    return typed.size() > 3 && name.starts_with(typed) ? 1 : edit_distance(typed, name);
  };
  const std::string& nearest = *std::ranges::min_element(names, {}, cost);
  return cost(nearest) <= (typed.size() > 5 ? 2 : 1) ? "did you mean " + nearest + "? Or " : "";
}

void parse(CLI::App& app, std::vector<std::string> arguments) {
  std::reverse(arguments.begin(), arguments.end());
  try {
    app.parse(arguments);
  } catch (const CLI::ExtrasError&) {
    // What follows the name of a mistyped option may be a password.
    std::vector<std::string> words = app.remaining(true);
    for (std::string& word : words) word = word.substr(0, word.find('='));
    std::vector<std::string> names;
    for (const CLI::App* each = &app; each != nullptr;
         each = each->get_subcommands().empty() ? nullptr : each->get_subcommands()[0]) {
      for (const CLI::Option* option : each->get_options()) {
        for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
      }
    }
    refuse(fmt::format("{}; {}see {} --help", CLI::ExtrasError(words).what(),
                       words.empty() ? "" : suggestion(words[0], names), app.get_name()));
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() != 0) {
      refuse(fmt::format("{}; see {} --help", error.what(), app.get_name()));
    }
    app.exit(error);
    throw Answered{};
  }
}

// CLI11 would take a negative count as a huge one, and 010 as eight.
CLI::Validator whole_number(bool zero_allowed) {
  const auto check = [zero_allowed](std::string& text) -> std::string {
    std::uint64_t number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc{} || end != text.data() + text.size() || number > INT64_MAX ||
        (number == 0 && !zero_allowed)) {
      return zero_allowed ? "it must be a whole number, and not negative"
                          : "it must be a whole number above 0";
    }
    text = std::to_string(number);
    return {};
  };
  return {check, ""};
}

std::string not_empty(const std::string& text) { return text.empty() ? "it cannot be empty" : ""; }

void add_size(CLI::App& app, const std::string& name, std::uint64_t& bytes, const char* help) {
  // Transforms run last first.
  app.add_option(name, bytes, help)
      ->transform(whole_number(false))
      ->transform(CLI::AsSizeValue(false).description(""))
      ->type_name("SIZE");
}

void add_time(CLI::App& app, const std::string& name, double& seconds, const char* help) {
  const std::map<std::string, double> units{{"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}};
  app.add_option(name, seconds, help)
      ->transform(CLI::AsNumberWithUnit(units).description(""))
      ->transform(CLI::Validator(from_slurm_time, ""))
      ->type_name("SECONDS");
}

void add_count(CLI::App& app, const std::string& name, std::uint32_t& count, bool zero_allowed,
               const char* help) {
  app.add_option(name, count, help)->transform(whole_number(zero_allowed))->type_name("N");
}

void add_database_options(CLI::App& app, Options& options) {
  // An unset variable in --as "$ROLE" must not mean the owner.
  const auto add = [&](const char* name, std::string& value, const char* type, const char* help) {
    if (app.get_option_no_throw(name) == nullptr)
      app.add_option(name, value, help)->type_name(type)->group("Tables")->check(not_empty);
  };
  add("--db", options.db, "DIR", "The database ($MRAPP_DB)");
  add("--as", options.role, "ROLE", "Use only what has been granted to this role");
  add("--locks", options.locks, "URL,...", "etcd, in place of the lock service on rank 0");
  add("--locks-ca", options.locks_ca, "FILE", "The authority of etcd's certificates");
  add("--locks-cert", options.locks_cert, "FILE", "A client certificate for etcd");
  add("--locks-key", options.locks_key, "FILE", "That certificate's key");
}

void take_default_database(Options& options) {
  if (options.db.empty()) options.db = environment("MRAPP_DB").value_or("");
  take_default_store(options);
}

void take_default_store(Options& options) {
  const auto in_store = [](const std::string& path) { return path.starts_with("store:/"); };
  if (options.store.empty() &&
      (in_store(options.output) || in_store(options.intermediate) || in_store(options.db) ||
       std::ranges::any_of(options.inputs, in_store)))
    options.store = environment("MRAPP_STORE").value_or("");
}

// Not an ordinary list, of which CLI11 would split a name such as [a,b].
CLI::Option* add_paths(CLI::App& app, const std::string& name, std::vector<std::string>& paths,
                       const char* help) {
  return app.add_option(name)
      ->description(help)
      ->option_text("...")
      ->expected(CLI::detail::expected_max_vector_size, CLI::detail::expected_max_vector_size)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->each([&paths](const std::string& path) { paths.push_back(path); });
}

}  // namespace mr::detail
