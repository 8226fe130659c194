#include "hdf5_io/checkpoint.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "base/checksum.hpp"
#include "base/errors.hpp"
#include "output/output_committer.hpp"
#include "support/files.hpp"

namespace mr::detail {
namespace {

TEST(Checkpoint, KeepsEveryByteOfKeysAndPaths) {
  const JobRecord job{.id = UINT64_MAX,
                      .name = "job",
                      .delimiter = std::string(1, '\0'),
                      .inputs = {{"a\n\xff", 5, -1}, {"", 0, 0}},
                      .boundaries = {{"", 0}, {std::string("\0x", 2), 7}}};
  JobRecord read;
  decode_checkpoint(encode_checkpoint(job), read);
  EXPECT_EQ(read.id, job.id);
  EXPECT_EQ(read.delimiter, job.delimiter);
  EXPECT_EQ(read.inputs, job.inputs);
  EXPECT_EQ(read.boundaries, job.boundaries);
}

TEST(Checkpoint, DamageAnywhereIsFound) {
  const std::string whole = encode_checkpoint(JobState{.finished = {1, 0}});
  JobState read;
  for (std::size_t at = 0; at < whole.size(); at += at < 600 ? 1 : 97) {
    std::string damaged = whole;
    damaged[at] ^= 2;
    EXPECT_THROW(decode_checkpoint(damaged, read), DamagedCheckpoint) << at;
    EXPECT_THROW(decode_checkpoint(whole.substr(0, at), read), DamagedCheckpoint) << at;
  }
}

TEST(Checkpoint, ALaterVersionIsRefusedAndNotTakenForDamage) {
  const std::string image = encode_checkpoint(JobState{}).substr(512);
  std::string header = "mrapp checkpoint\nversion 3\n";
  header += fmt::format("xxh3 {:016x}\n", checksum(header + image));
  header.resize(512);
  JobState read;
  EXPECT_THROW(decode_checkpoint(header + image, read), Error);
}

TEST(OutputCommitter, ALaunchThatWasTakenOverCanChangeNothing) {
  const test::TemporaryDirectory directory;
  const std::string out = directory / "out";
  const auto frozen = make_committer({.output = out});
  MetadataDirectory& metadata = frozen->metadata();
  frozen->claim("frozen", 10);
  test::write_file(join(metadata.launch_directory(), "staged"), "old");
  test::write_file(join(out, "part-00000"), "new");
  rename_path(parent_of(metadata.launch_directory()), directory / "taken");

  EXPECT_TRUE(metadata.taken_over());
  EXPECT_THROW(frozen->publish({{0, "part-00000", "staged", 3}}), IoError);
  EXPECT_THROW(metadata.discard(join(out, "part-00000")), IoError);
  EXPECT_THROW(frozen->commit("{}"), IoError);
  EXPECT_EQ(list_directory(out), (std::vector<std::string>{"_checkpoint", "part-00000"}));
  EXPECT_EQ(read_file(join(out, "part-00000")), "new");
}

}  // namespace
}  // namespace mr::detail
