// A made-up machine and a made-up clock.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <vector>

namespace mr::test {

// Rates are in bytes a second, and times in seconds. No page cache is assumed.
struct Hardware {
  std::uint32_t nodes = 50;
  std::uint32_t ranks_per_node = 40;  // the first of the first node is rank 0
  std::uint64_t memory = 6400ULL << 20U;

  double disk = 6e9;             // of a node, for reads and writes together
  double disk_operation = 2e-6;  // for which one occupies it
  double disk_latency = 80e-6;   // for which its thread waits
  double network = 12.5e9;       // of a node, in each direction
  double message = 0.5e-6;       // for which one occupies the network card
  double latency = 5e-6;
  // For all nodes together. If it is 0, input and output are on the nodes' disks.
  double file_system = 500e9;
  std::uint32_t output_replicas = 1;

  double map_rate = 400e6;    // of a core
  double merge_rate = 250e6;  // of a core
  double copy_rate = 3e9;
  double master_event = 20e-6;  // for each message that rank 0 takes or sends
};

// Serves one request after another.
class Resource {
 public:
  // Returns when it is done.
  double use(double now, double seconds) {
    busy_ += seconds;
    return free_at_ = std::max(free_at_, now) + seconds;
  }
  double busy() const { return busy_; }

 private:
  double free_at_ = 0;
  double busy_ = 0;
};

class Machine {
 public:
  explicit Machine(const Hardware& described)
      : hardware(described), nodes_(described.nodes), cores_(workers()) {}

  std::uint32_t workers() const { return hardware.nodes * hardware.ranks_per_node - 1; }
  std::uint32_t node_of(std::uint32_t worker) const {
    return (worker + 1) / hardware.ranks_per_node;
  }

  double now() const { return now_; }
  void at(double time, std::function<void()> event) {
    events_.emplace(std::max(time, now_), std::move(event));
  }
  void run_next() {
    auto event = events_.extract(events_.begin());
    now_ = event.key();
    event.mapped()();
  }

  // Each of these starts now, or at `from`, and returns when it is done.
  double compute(std::uint32_t worker, double from, double seconds) {
    return cores_[worker].use(from, seconds);
  }
  double use_disk(std::uint32_t worker, double from, double bytes, double operations) {
    Node& node = nodes_[node_of(worker)];
    disk_operations += operations;
    const double done = node.disk.use(
        now_, node.slowness * (bytes / hardware.disk + operations * hardware.disk_operation));
    return std::max(done, from + operations * hardware.disk_latency);
  }
  double send(std::uint32_t from, std::uint32_t to, double bytes) {
    const double seconds = hardware.message + bytes / hardware.network;
    return std::max(nodes_[node_of(from)].out.use(now_, seconds),
                    nodes_[node_of(to)].in.use(now_, seconds)) +
           hardware.latency;
  }
  double send_words(std::uint32_t from, std::size_t count) {
    return nodes_[node_of(from)].out.use(now_, hardware.message * static_cast<double>(count)) +
           hardware.latency;
  }
  // The job's input or output.
  double use_files(std::uint32_t worker, double bytes, bool writes) {
    if (hardware.file_system > 0) {
      Node& node = nodes_[node_of(worker)];
      return std::max(file_system_.use(now_, bytes / hardware.file_system),
                      (writes ? node.out : node.in).use(now_, bytes / hardware.network));
    }
    double done = use_disk(worker, now_, bytes, 1);
    for (std::uint32_t copy = 1; writes && copy < hardware.output_replicas; ++copy) {
      const auto other = static_cast<std::uint32_t>(++replicas_ * 7919 % workers());
      done = std::max({done, send(worker, other, bytes), use_disk(other, now_, bytes, 1)});
    }
    return done;
  }
  void slow_down(std::uint32_t node, double factor) { nodes_[node].slowness = factor; }

  const Hardware hardware;
  Resource master;
  double disk_operations = 0;

 private:
  struct Node {
    Resource disk, in, out;
    double slowness = 1;
  };

  std::vector<Node> nodes_;
  std::vector<Resource> cores_;
  Resource file_system_;
  std::uint64_t replicas_ = 0;
  double now_ = 0;
  std::multimap<double, std::function<void()>> events_;
};

}  // namespace mr::test
