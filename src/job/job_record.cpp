#include "job/job_record.hpp"

#include <algorithm>

namespace mr::detail {

void JobState::apply(JobState changes) {
  const std::vector<std::uint32_t> tasks =
      std::move(changes.changed).value_or(std::vector<std::uint32_t>{});
  for (std::size_t index = 0; index < tasks.size(); ++index) {
    finished.at(tasks[index]) = changes.finished.at(index);
    if (tasks[index] < digests.maps.size())
      digests.maps[tasks[index]] = changes.digests.maps.at(index);
  }
  const auto append = [](auto& to, auto& more) { std::ranges::move(more, std::back_inserter(to)); };
  for (const auto copies : {&JobState::on_scratch, &JobState::saved}) {
    std::erase_if(this->*copies, [&](const OutputCopy& copy) {
      return std::ranges::binary_search(tasks, copy.task);
    });
    append(this->*copies, changes.*copies);
  }
  append(places, changes.places);
  append(files, changes.files);
  skipped = std::move(changes.skipped);
  counters = std::move(changes.counters);
  digests.files = std::move(changes.digests.files);
}

}  // namespace mr::detail
