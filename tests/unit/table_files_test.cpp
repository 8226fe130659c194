#include <gtest/gtest.h>

#include "rpc/fault.hpp"
#include "support/files.hpp"
#include "table/files/manifest.hpp"
#include "table/tablet/sstable.hpp"

namespace mr::detail::tables {
namespace {

class TableFiles : public testing::Test {
 protected:
  // Three records, each synced.
  std::string write_log() const {
    LogWriter log(path_);
    for (const char letter : {'a', 'b', 'c'}) {
      log.append(std::string(1500, letter));
      log.sync();
    }
    return read_file(path_);
  }

  std::string letters_in(const std::string& bytes) const {
    test::write_file(path_, bytes);
    std::string letters;
    LogReader log(path_);
    for (std::string record; log.next(record);) letters += record[0];
    return letters;
  }

  test::TemporaryDirectory directory_;
  std::string path_ = directory_ / "file";
};

TEST_F(TableFiles, ALogThatIsCutShortGivesItsWholeRecordsAndAnyFlippedBitIsDamage) {
  const std::string whole = write_log();
  for (std::size_t at = 0; at < whole.size(); at += at % 1532 < 60 ? 1 : 37) {
    if (at >= 16) {
      EXPECT_EQ(letters_in(whole.substr(0, at)), std::string("abc", (at - 16) / 1532));
    }
    std::string damaged = whole;
    damaged[at] ^= 2;
    EXPECT_THROW(letters_in(damaged), DamagedLog) << at;
  }
}

TEST_F(TableFiles, ZerosInALogAreAPowerCutOnlyIfNothingLaterWasSynced) {
  const std::string whole = write_log();
  EXPECT_EQ(letters_in(std::string(whole).replace(3584, 512, 512, '\0')), "ab");
  EXPECT_EQ(letters_in(whole + std::string(4096, '\0')), "abc");
  EXPECT_THROW(letters_in(std::string(whole).replace(2048, 512, 512, '\0')), DamagedLog);
}

TEST_F(TableFiles, AWriterCannotSyncASealedLog) {
  LogWriter log(path_);
  seal_log(path_);
  log.append("late");
  EXPECT_THROW(log.sync(), ServiceError);
}

TEST_F(TableFiles, AMasterThatHasBeenReplacedCanChangeNothing) {
  Manifest::write_first(directory_.path(), directory_.path());
  const std::string launch = directory_ / "launch";
  make_directory(launch);
  const auto add = [](Manifest& manifest, const std::string& table) {
    manifest.apply({.tables = {{table, Schema{table}}}});
    manifest.sync();
  };
  Manifest first(directory_.path(), launch, [] { return true; });
  add(first, "kept");
  Manifest second(directory_.path(), launch, [] { return true; });
  EXPECT_THROW(add(first, "late"), ServiceError);
  EXPECT_THROW(Manifest(directory_.path(), launch, [] { return false; }), ServiceError);
  // Enough for it to start new files.
  for (int round = 0; round < 3; ++round) add(second, std::string(MiB, 'x'));
  EXPECT_FALSE(exists(directory_ / "manifest-3"));
  const Catalog catalog = Manifest::read(directory_.path());
  EXPECT_EQ(catalog.tables.size(), 2U);
  EXPECT_TRUE(catalog.tables.contains("kept"));
}

TEST_F(TableFiles, NoFlippedBitOfAnSstableGivesAWrongCellOrPassesACheck) {
  const Directory directory{directory_.path(), directory_.path()};
  make_directory(directory.data());
  File file = File::create(directory.data("t"));
  const auto writer = SstableWriter::make(file, 0, {.tablet_size = 1024}, {});
  std::string expected;
  for (const std::string row : {"a", "b", "c", "d"}) {
    std::string key;
    append_key_text(key, row);
    append_cell_key(key, "q", 5);
    writer->add(key, "value" + row + std::string(40, 'v'));
    expected.append(key).append("value").append(row).append(40, 'v');
  }
  Sstable sstable = writer->finish();
  sstable.file = "t";
  const auto open = [&] { return SstableCache::make(directory, 0, 0)->open(sstable); };
  const auto contents = [&] {
    std::string all;
    const auto reader = open();
    const auto source = reader->source(0, {});
    for (source->seek({}); !source->done(); source->next())
      all.append(source->key).append(source->value);
    return all;
  };
  ASSERT_EQ(contents(), expected);
  open()->verify();
  const std::string whole = read_file(file.path());
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string damaged = whole;
    damaged[at] ^= 8;
    test::write_file(file.path(), damaged);
    EXPECT_THROW(open()->verify(), ServiceError) << at;
    try {
      EXPECT_EQ(contents(), expected) << at;
    } catch (const ServiceError& error) {
      EXPECT_EQ(error.fault(), Fault::damaged);
    }
  }
}

}  // namespace
}  // namespace mr::detail::tables
