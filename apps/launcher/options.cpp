#include "launcher/options.hpp"

#include <getopt.h>

#include <array>
#include <charconv>
#include <cstdio>
#include <iterator>
#include <sstream>

#include "launcher/subprocess.hpp"

namespace mrapp {
namespace {

constexpr const char* launch_usage = R"(Usage: mrapp-launch [OPTIONS] PROGRAM [ARGUMENT...]

  --with LAUNCHER          srun, mpirun, or the path of an mpirun (one that outlives a worker)
  --ranks N                (the allocation's tasks or CPUs; elsewhere the cores, plus one)
  --flag FLAG              One more argument for the launcher; repeat it for more
  --tries N                Launches in one allocation (5)
  --requeues N             Requeues in all (100)
  --patience SECONDS       End a launcher that outlives its job by this long (10)
  --start-timeout SECONDS  End one whose job has not begun by then (600)
  --job-out OUT            The job's OUT, if PROGRAM does not call mr::main

MRAPP_LAUNCH_OPTIONS may hold more of them.
Exit status: 0 done; 1 failed; 2 a bad command or input; 75 stopped, and resumable.
)";

constexpr std::array<option, 10> long_options{{{"with", required_argument, nullptr, 'w'},
                                               {"ranks", required_argument, nullptr, 'n'},
                                               {"flag", required_argument, nullptr, 'f'},
                                               {"tries", required_argument, nullptr, 't'},
                                               {"requeues", required_argument, nullptr, 'r'},
                                               {"patience", required_argument, nullptr, 'p'},
                                               {"start-timeout", required_argument, nullptr, 's'},
                                               {"job-out", required_argument, nullptr, 'o'},
                                               {"help", no_argument, nullptr, 'h'}}};

int whole_number(const std::string& name, std::string_view text) {
  if (name == "requeues" && text == "0") return 0;
  int number = 0;
  if (std::from_chars(text.begin(), text.end(), number).ptr != text.end() || number <= 0 ||
      text.size() > 9)
    throw std::invalid_argument("--" + name + " must be a whole number above 0");
  return number;
}

[[noreturn]] void refuse_usage(const std::string& why) {
  throw std::invalid_argument(why + "; see mrapp-launch --help");
}

}  // namespace

std::optional<LaunchOptions> parse_launch_options(const Words& arguments) {
  std::istringstream defaults("mrapp-launch " + variable("MRAPP_LAUNCH_OPTIONS"));
  Words words(std::istream_iterator<std::string>(defaults), {});
  words.insert(words.end(), arguments.begin(), arguments.end());
  const auto pointers = pointers_to(words);
  LaunchOptions options;
  for (int index = 0, letter = 0; letter != -1;) {
    const std::string word =
        optind < std::ssize(words) ? words[optind].substr(0, words[optind].find('=')) : "";
    letter = getopt_long(static_cast<int>(words.size()), pointers.data(), "+:h",
                         long_options.data(), &index);
    const auto number = [&] { return whole_number(long_options.at(index).name, optarg); };
    switch (letter) {
      case 'w':
        options.with = optarg;
        break;
      case 'n':
        options.ranks = number();
        break;
      case 'f':
        options.flags.emplace_back(optarg);
        break;
      case 't':
        options.rules.tries = number();
        break;
      case 'r':
        options.rules.requeues = number();
        break;
      case 'p':
        options.rules.patience = number();
        break;
      case 's':
        options.rules.start_timeout = number();
        break;
      case 'o':
        options.out = optarg;
        break;
      case 'h':
        std::fputs(launch_usage, stdout);
        return std::nullopt;
      case ':':
        refuse_usage(word + " needs a value");
      case '?':
        refuse_usage("there is no option " + word);
      default:
        break;
    }
  }
  options.job.assign(words.begin() + optind, words.end());
  if (options.job.empty()) refuse_usage("name a program");
  return options;
}

}  // namespace mrapp
