// The stages of dedup that find the records which repeat an earlier one exactly.
#pragma once

#include "compared_text.hpp"
#include "each_record.hpp"

namespace mrapp {

// Its parts have the positions of the repeats, in no order. With `notes_files` it also writes an
// InputIndex.
mr::AnyJob find_repeats(const RecordInput& input, const ComparedText& compared, bool notes_files);

mr::Stage sort_positions(mr::Pipeline& pipeline, const mr::Stage& positions);

}  // namespace mrapp
