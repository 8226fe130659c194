#pragma once

#include "compared_text.hpp"
#include "min_hash.hpp"

namespace mrapp {

// The stages that find the pairs of similar records. The first also writes an InputIndex.
mr::AnyJob sign_records(const RecordInput& input, const ComparedText& compared,
                        const Similarity& similarity);
// Returns edges for link_to_firsts().
mr::Stage find_similar_pairs(mr::Pipeline& pipeline, const mr::Stage& signed_records,
                             const Similarity& similarity);

}  // namespace mrapp
