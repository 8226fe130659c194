#include "cli/fs/command.hpp"

#include "base/errors.hpp"
#include "base/text.hpp"
#include "cli/fs/transfer_service.hpp"
#include "cli/fs/verbs.hpp"
#include "cli/parsing.hpp"
#include "job/launcher_protocol.hpp"
#include "store/mount.hpp"

namespace mr::detail {
namespace {

void run_with_nodes(const FsCommand& command, Session& session) {
  Console console(session.name, command.quiet);
  session.endpoint()->set_timeout(command.timeout);
  chunks::Mount mount(session, {command.store, allocated_seconds(), command.accept_rollback});
  const fs::TransferService transfers(*session.endpoint(), mount.client());
  const auto verb = command.verb == "put"   ? fs::put
                    : command.verb == "get" ? fs::get
                    : command.verb == "cat" ? fs::cat
                                            : fs::check;
  mount.run_and_close([&] {
    if (session.rank() == 0) verb(command, mount.client(), console);
  });
}

}  // namespace

FsCommand read_fs_command(const std::string& program, std::vector<std::string> arguments) {
  FsCommand command;
  CLI::App app("The chunk store: the nodes' own disks as one file system", program);
  app.require_subcommand(1);
  app.add_option("--store", command.store, "The store's directory on the shared file system")
      ->envname("MRAPP_STORE")
      ->type_name("DIR")
      ->required();
  const auto add = [&](const char* verb, const char* help,
                       const char* paths = nullptr) -> CLI::App& {
    CLI::App& sub =
        *app.add_subcommand(verb, help)->fallthrough()->footer("Name the store with --store DIR.");
    if (paths != nullptr) add_paths(sub, "PATH", command.paths, paths);
    return sub;
  };
  const auto on_nodes = [&](CLI::App& sub) -> CLI::App& {
    sub.add_flag("--quiet", command.quiet, "Print no progress or summary");
    add_time(sub, "--worker-timeout", command.timeout, "A rank silent so long is dead (30)");
    return sub;
  };
  CLI::App& init = add("init", "Make a store");
  init.add_option("--chunks", command.chunk_directory,
                  "A directory on each node's disk; %n is the node's name")
      ->type_name("NODE_DIR")
      ->required();
  add_size(init, "--chunk-size", command.chunk_size, "A multiple of 64K (64M)");
  add_count(init, "--replicas", command.replicas, false, "For files that name no other number (3)");
  CLI::App& put = on_nodes(
      add("put", "Copy files in, on the nodes", "Files and directories, then where in the store"));
  add_count(put, "--replicas", command.replicas, false, "From 1 to 5 (the store's)");
  CLI::App& get =
      on_nodes(add("get", "Copy files out, on the nodes", "Paths in the store, then where to"));
  add("ls", "List files", "Files and directories (/)")
      .add_flag("-r,--recursive", command.recursive, "All files below");
  on_nodes(add("cat", "Print files, on the nodes", "Files and directories"));
  CLI::App& move = add("mv", "Rename", "What, then where to");
  for (CLI::App* sub : {&put, &get, &move})
    sub->add_flag("--overwrite", command.overwrite, "Replace files that are there");
  CLI::App& remove = add("rm", "Remove", "Files");
  remove.add_flag("-r,--recursive", command.recursive, "Directories too");
  remove.add_flag("--unfinished", command.unfinished,
                  "Only what unfinished puts to these paths, or below them, have copied");
  add("df", "Show the space in use");
  add("idle", "Succeed unless a launch is using the store");
  on_nodes(add("check", "Verify, repair and balance the replicas, on the nodes"))
      .add_flag("--accept-rollback", command.accept_rollback,
                "Give up all that the metadata no longer holds");
  parse(app, std::move(arguments));

  command.verb = app.get_subcommands().at(0)->get_name();
  const bool has_target = command.verb == "put" || command.verb == "get" || command.verb == "mv";
  if (command.paths.size() < (has_target                                      ? 2U
                              : command.verb == "cat" || command.verb == "rm" ? 1U
                                                                              : 0U)) {
    refuse("too few paths; see " + program + ' ' + command.verb + " --help");
  }
  if (std::ranges::count(command.paths, "") != 0) refuse("a path cannot be empty");
  if (command.replicas > chunks::most_replicas) refuse("--replicas can be at most 5");
  if (!(command.timeout >= 0.5)) refuse("--worker-timeout must be at least 0.5 seconds");
  return command;
}

Status run_fs(const FsCommand& command, Session& session) {
  const std::map<std::string, void (*)(const FsCommand&)> on_metadata{
      {"init", fs::init},         {"ls", fs::list}, {"df", fs::show_space},
      {"idle", fs::require_idle}, {"mv", fs::move}, {"rm", fs::remove}};
  session.name = "fs " + command.verb;
  try {
    if (!on_metadata.contains(command.verb)) {
      run_with_nodes(command, session);
    } else if (session.rank() == 0) {
      session.endpoint()->poll_during([&] { on_metadata.at(command.verb)(command); });
    }
    return Status::done;
  } catch (...) {
    if (session.speaks()) print_lines(session.name, current_exception_message());
    return current_error().status();
  }
}

}  // namespace mr::detail
