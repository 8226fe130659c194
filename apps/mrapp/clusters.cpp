// Connected components by the large-star and small-star steps of Kiveris and others (2014). A
// reducer sees a node's neighbours in order, and so holds only the least of them, whatever the
// graph.
#include "clusters.hpp"

#include <xxhash.h>

#include "position_list.hpp"

namespace mrapp {
namespace {

constexpr std::size_t edge_size = 2 * position_size;

// The large step joins a node's greater neighbours to the least of all, and the small step joins
// the node and its lesser neighbours to that. Every edge is written with its greater end first.
struct JoinToLeast {
  bool is_large;
  std::string node;
  std::string least;
  std::size_t neighbours = 0;

  void operator()(std::string_view edge, auto& /*nothing*/, mr::ReduceOutput& out) {
    const std::string_view neighbour = edge.substr(position_size);
    if (edge.substr(0, position_size) != node) {
      node = edge.substr(0, position_size);
      least = std::min<std::string_view>(node, neighbour);
      neighbours = 0;
    }
    const bool is_first = neighbours++ == 0;
    if (!is_large) return out.write(is_first ? std::string_view(node) : neighbour, least);
    if (neighbour > node) out.write(neighbour, least);
    // In a star, a node with a lesser neighbour has no other.
    if (!is_first && least != node) out.count("unsettled");
  }
};

mr::AnyJob star_step(bool is_large) {
  BytesJob job("star");
  job.map([is_large, turned = std::string()](std::string_view edge, auto& out) mutable {
    out.emit(edge, "");
    if (is_large)
      out.emit(turned.assign(edge.substr(position_size)).append(edge.substr(0, position_size)), "");
  });
  partition_by_start(job, position_size);
  return on_records_of(edge_size, is_large ? "large star" : "small star",
                       job.reduce(JoinToLeast{is_large}));
}

}  // namespace

mr::AnyJob on_records_of(std::size_t size, const char* name, const mr::AnyJob& job) {
  return mr::Job<>(name).choose([size, job](mr::Options& options) {
    options.record_size = size;
    return job;
  });
}

void partition_by_start(BytesJob& job, std::size_t size) {
  job.partition([size](std::string_view key, std::size_t parts) {
    return static_cast<std::size_t>(XXH3_64bits(key.data(), size) % parts);
  });
}

mr::AnyJob sort_records() {
  return BytesJob("order")
      .map([](std::string_view record, auto& out) { out.emit(record, ""); })
      .partition_by_range()
      .reduce([](std::string_view record, auto& /*nothing*/, auto& out) { out.write(record); });
}

mr::Stage link_to_firsts(mr::Pipeline& pipeline, mr::Stage edges) {
  while ((edges = pipeline.run(star_step(true), {edges})).counter("unsettled") > 0)
    edges = pipeline.run(star_step(false), {edges});
  return edges;
}

}  // namespace mrapp
