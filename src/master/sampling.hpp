#pragma once

#include "master/helpers.hpp"
#include "worker/sampler.hpp"

namespace mr::detail {

// The windows in which the input is sampled, in shares. They depend only on the input and R.
std::vector<SampleRequest> plan_sample(const JobRecord& record, std::uint64_t memory);

// The boundaries that share out the sample's keys evenly. Throws if the map fails.
std::vector<Boundary> sample_boundaries(const JobSpec& job, const JobRecord& record,
                                        const Options& options, std::uint64_t memory,
                                        const Helpers& helpers);

}  // namespace mr::detail
