// A job that misbehaves on request. For each word it writes the count and a hash of the offsets
// in the order they came. A word such as "map!segv" or "reduce!throw" does that in that stage.
#include "programs/trouble.hpp"
#include "base/host/machine.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <mr/mapreduce.hpp>

namespace trouble {
namespace {

bool map_only = false;
bool side_files = false;
bool by_range = false;
bool staged = false;
bool hinted = false;
std::string side_data;

int overflow_stack(const volatile char* above) {
  std::array<volatile char, 1000> frame{};
  return above == nullptr ? 0 : overflow_stack(frame.data()) + frame[1];
}

void obey(std::string_view word, std::string_view stage) {
  if (!word.starts_with(stage) || setting("OBEY").empty()) return;
  const std::string_view order = word.substr(stage.size());
  if (order.starts_with("throw")) throw std::runtime_error("told to throw");
  if (order.starts_with("abort")) std::abort();
  if (order.starts_with("exit")) std::exit(0);
  if (order.starts_with("fpe")) raise(SIGFPE);
  if (order.starts_with("bus")) raise(SIGBUS);
  if (order.starts_with("overflow")) overflow_stack("");
  if (order.starts_with("segv")) {
    *static_cast<volatile char*>(mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) =
        1;
  }
  while (order.starts_with("hang")) pause();
}

struct Phase {
  std::string name;

  void setup(mr::Task& out) const {
    const std::string task = std::to_string(out.task_index());
    if (side_files) out.write_side_file("side-" + name + task, "begun\n");
    event(name + ':' + task);
    if (!setting("WORK_DIRECTORY").empty()) event("directory:" + out.work_directory());
    while (setting("STUCK") == name) pause();
  }
  void teardown(mr::Task& out) const {
    if (side_files)
      out.write_side_file("side-" + name + std::to_string(out.task_index()), "ended\n");
    out.count(name + " tasks", name == "reduce" ? 1 : 0);
  }
};

struct Map : Phase {
  void operator()(std::string_view line, auto& out) const {
    for (const auto word : mr::words(line)) {
      out.emit(word, out.offset());
      out.count("words");
      obey(word, "map!");
    }
  }
};

struct Reduce : Phase {
  void operator()(const std::string& word, auto& offsets, auto& out) const {
    std::pair<std::uint64_t, std::uint32_t> seen;
    for (const auto offset : offsets) {
      seen = {seen.first + 1, static_cast<std::uint32_t>(seen.second * 31ULL + offset)};
    }
    out.emit(word, seen);
    out.count("distinct words");
    obey(word, "reduce!");
  }
};

// A file named on-NODE-N is on that node.
struct HintedNames : mr::Reader<std::string_view> {
  mr::FileNames names;

  mr::ReaderTraits traits() const override { return names.traits(); }
  void start(mr::Cursor& in) override { names.start(in); }
  bool read(mr::Cursor& in, std::string_view& path) override { return names.read(in, path); }
  std::vector<std::string> preferred_nodes(const std::string& path, std::uint64_t /*offset*/,
                                           std::uint64_t /*size*/) override {
    return {path.substr(3, path.rfind('-') - 3)};
  }
};

void tell_node(std::string_view path, mr::MapOutput<std::string, std::string>& out) {
  event("map");
  out.emit(path, mr::detail::node_name());
}

mr::AnyJob choose(const mr::Options& /*options*/) {
  if (hinted) return mr::Job<>("trouble").map(HintedNames{}, &tell_node);
  auto job = mr::Job<std::string, std::uint64_t>("trouble").map(Map{{"map"}});
  if (by_range) job.partition_by_range();
  if (!map_only) job.reduce(Reduce{{"reduce"}});
  if (!staged) return job;
  if (map_only) {
    return mr::Job<>("trouble").stages([job](mr::Pipeline& pipeline) {
      pipeline.run(job);
      event("between");
      pipeline.finish(job);
    });
  }
  // Each stage counts the words of the output before it. The first's is also read as a result.
  return mr::Job<>("trouble").stages([job](mr::Pipeline& pipeline) mutable {
    mr::Stage last = pipeline.run(job);
    const auto size = static_cast<std::int64_t>(pipeline.parts(last).text().size());
    last = pipeline.run(job, {last});
    event("between");
    pipeline.finish(job.map([size, map = Map{{"map"}}](auto line, auto& out) {
      map(line, out);
      out.count("first size", out.offset() == 0 ? size : 0);
    }),
                    {last});
  });
}

}  // namespace
}  // namespace trouble

int main(int argc, char** argv) {
  using namespace trouble;
  install_file_faults();
  event("start");
  const auto job =
      mr::Job<>("trouble")
          .option("--map-only", map_only, "Write each word and its offset")
          .option("--side-files", side_files, "Each task writes one")
          .option("--by-range", by_range, "Sample the input first")
          .option("--stages", staged, "Run the job three times over")
          .option("--hinted", hinted, "Write each file's name, and the node that it was given to")
          .option("--side-data", side_data, "A file that the job depends on")
          .side_data(side_data)
          .choose(choose);
  return mr::main(argc, argv, std::vector<mr::AnyJob>{job});
}
