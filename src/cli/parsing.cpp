#include "cli/parsing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "base/errors.hpp"
#include "base/host/machine.hpp"

namespace mr::detail {

void parse(CLI::App& app, std::vector<std::string> arguments) {
  std::reverse(arguments.begin(), arguments.end());
  try {
    app.parse(arguments);
  } catch (const CLI::ExtrasError&) {
    // What follows the name of a mistyped option may be a password.
    std::vector<std::string> words = app.remaining(true);
    for (std::string& word : words) word = word.substr(0, word.find('='));
    refuse(fmt::format("{}; see {} --help", CLI::ExtrasError(words).what(), app.get_name()));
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
