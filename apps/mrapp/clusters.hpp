// Stages whose records are positions, or pairs of them, as bytes.
#pragma once

#include <mr/mapreduce.hpp>

namespace mrapp {

using BytesJob = mr::Job<std::string_view, std::string_view>;

mr::AnyJob on_records_of(std::size_t size, const char* name, const mr::AnyJob& job);

// Keeps the keys that start with the same `size` bytes together.
void partition_by_start(BytesJob& job, std::size_t size);

// It drops repeats too.
mr::AnyJob sort_records();

// Takes the edges of a graph, each two positions. Returns one for each node that is not the first
// of its component: the node, and that first.
mr::Stage link_to_firsts(mr::Pipeline& pipeline, mr::Stage edges);

}  // namespace mrapp
