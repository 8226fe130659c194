#pragma once

#include <map>

#include "job/messages.hpp"
#include "schedule/shuffle_flow.hpp"
#include "shuffle/frames.hpp"
#include "shuffle/page_pool.hpp"
#include "sort/spill_file.hpp"

namespace mr::detail {

// Where the partitions of one fetch wait for their reduces. The shuffle's thread fills it, and then
// the task's thread reads it. What does not fit in memory goes to one file: large segments as they
// are, and small ones merged, so that their number never grows past the memory.
class FetchBuffer {
 public:
  struct Setup {
    Budget budget;
    const SpillSpace* space = nullptr;
    std::shared_ptr<PagePool> pool;
    std::shared_ptr<const SiteOutputs> local;
    std::uint32_t maps = 0;
    std::size_t sources = 0;
  };

  FetchBuffer(Setup setup, const FetchRequest& request);
  FetchBuffer(const FetchBuffer&) = delete;
  FetchBuffer& operator=(const FetchBuffer&) = delete;
  ~FetchBuffer();

  // Returns true once every source has sent its last message. It does not throw.
  bool add(WorkerId source, std::string_view message);
  // For each partition.
  std::vector<std::uint64_t> bytes() const;
  // Throws whatever went wrong while it was filled.
  std::vector<Segment> take_segments(std::uint32_t partition);

 private:
  struct Partition {
    std::vector<Segment> segments;
    std::vector<const char*> small;  // frames, in small_'s pages
    std::uint64_t bytes = 0;
  };
  struct Pages {
    std::vector<char*> pages;
    std::size_t room = 0;  // in the last
  };

  Partition& partition_of(std::uint32_t number) {
    return partitions_.at((number - request_.first) / request_.stride);
  }
  void add_frame(WorkerId source, const Frame& frame, const char* start);
  bool add_small(Partition& partition, std::string_view frame);
  void add_piece(Segment& segment, std::string_view bytes);
  bool add_page(Pages& to, bool may_pass_share);
  static std::vector<Segment> take_small(Partition& partition);
  void merge_small();
  SpillFile& file();

  const Setup setup_;
  const FetchRequest request_;
  std::vector<Partition> partitions_;
  Pages small_;
  Pages large_;
  std::optional<SpillFile> file_;
  std::map<WorkerId, std::size_t> open_segments_;  // for each source, an index into its partition's
  std::size_t ended_ = 0;                          // sources
  std::uint64_t outputs_ = 0;
  std::exception_ptr failure_;
};

}  // namespace mr::detail
