// One worker's bytes in one wave: what it packs into each round, and where it puts what comes.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <vector>

#include "shuffle/partition_buffer.hpp"
#include "shuffle/round_transport.hpp"

namespace mr::detail {

// All calls but cut() read or write files, and belong to the exchange's thread.
class ShuffleStreams {
 public:
  struct Plan {
    std::size_t self = 0;
    std::uint32_t maps = 0;
    std::vector<std::vector<std::uint32_t>> partitions;  // for each member, those it reduces
    std::map<std::uint32_t, std::shared_ptr<PartitionBuffer>> inputs;
    std::shared_ptr<const HeldOutputs> held;
  };

  ShuffleStreams(Plan plan, std::shared_ptr<Round> round);

  void begin();
  // Takes in the round that is over, and packs the next.
  void turn();
  void end();

  // Ends every stream at once. The reduces then lack input, but no rank is left waiting.
  void cut() { cut_ = true; }
  const std::vector<Origin>& lost() const { return lost_; }
  const std::string& cause_of_loss() const { return cause_of_loss_; }

 private:
  // How far the stream to one member has come.
  struct Stream {
    std::size_t next_output = 0;
    std::uint32_t outputs_sent = 0;
    std::vector<std::pair<std::uint32_t, Segment>> segments;  // of the output being sent
    std::size_t next_segment = 0;
    std::uint64_t sent = 0;  // of that segment
    bool ended = false;
  };

  bool load_next_output(std::size_t member);
  std::size_t pack(std::size_t member);
  void pack_all();
  void unpack(std::size_t member);
  void note_lost(Origin origin, const std::exception& cause);

  Plan plan_;
  std::shared_ptr<Round> round_;
  std::vector<Stream> streams_;
  FileCache files_;
  std::uint64_t outputs_received_ = 0;
  std::vector<Origin> lost_;
  std::string cause_of_loss_;
  std::atomic<bool> cut_{false};
};

}  // namespace mr::detail
