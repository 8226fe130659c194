// The kinds of option that all commands share.
#pragma once

#include <CLI/CLI.hpp>
#include <cstdint>
#include <string>
#include <vector>

#include "mr/options.hpp"

namespace mr::detail {

// Thrown once help has been printed.
struct Answered {};

// "did you mean NAME? Or ", if one is near; otherwise empty.
std::string suggestion(const std::string& typed, const std::vector<std::string>& names);

// Refuses a bad command line.
void parse(CLI::App& app, std::vector<std::string> arguments);

CLI::Validator whole_number(bool zero_allowed);
// A check for CLI11, which returns the complaint or nothing.
std::string not_empty(const std::string& text);
void add_size(CLI::App& app, const std::string& name, std::uint64_t& bytes, const char* help);
void add_time(CLI::App& app, const std::string& name, double& seconds, const char* help);
void add_count(CLI::App& app, const std::string& name, std::uint32_t& count, bool zero_allowed,
               const char* help);
// --db, --as and --locks; but not one that a job has named itself.
void add_database_options(CLI::App& app, Options& options);
// If --db was not given.
void take_default_database(Options& options);
// If --store was not given, and a path needs it.
void take_default_store(Options& options);
CLI::Option* add_paths(CLI::App& app, const std::string& name, std::vector<std::string>& paths,
                       const char* help);

}  // namespace mr::detail
