// Records that agree in a band of their minima share a bucket, and only those are compared. A band
// travels with no signature, since most buckets hold one record. So there are three stages:
//
//   sign     finds the buckets that hold more, and passes on each record's signature
//   join     gives each member of such a bucket its signature
//   compare  links the members that reach the threshold
#include "near_duplicates.hpp"

#include <xxhash.h>

#include <deque>

#include "clusters.hpp"
#include "input_index.hpp"

namespace mrapp {
namespace {

using BytesFile = mr::RecordFile<std::string, std::string>;

// A key of the first stage is a bucket. Records with the very same signature have one more.
constexpr std::uint64_t of_band = std::uint64_t{1} << 63U;
constexpr std::uint64_t of_input_index = 0;
constexpr std::size_t bucket_size = sizeof(std::uint64_t);

std::string_view view_of(const auto& item) {
  return {reinterpret_cast<const char*>(&item), sizeof item};
}

struct EmitBuckets {
  ComparedText compared;
  Similarity similarity;
  MinHasher hasher;
  FileRuns files;
  std::string value;

  static auto noting_to(auto& out) {
    return [&out](const Position& start, const std::string& name, std::uint64_t end) {
      out.emit(of_input_index, to_bytes(start) + to_bytes({0, end}) + name);
    };
  }
  void operator()(const InputRecord& record, auto& out) {
    files.add(out, record.offset + record.text.size() + 1, noting_to(out));
    if (compared.is_blank(record)) return;
    const auto text = compared.of(record);
    if (!text) return out.count("kept_null");
    const Minima& minima = hasher.minima_of(text->text);
    value = to_bytes({out.file_index(), record.offset});
    for (std::size_t band = 0; band < similarity.bands(); ++band)
      out.emit(similarity.hash_of_band(minima, band) | of_band, value);
    value += view_of(signature_of(minima));
    out.emit(XXH3_64bits(minima.data(), sizeof minima) >> 1U | 1U, value);
  }
  void teardown(auto& out) { files.finish(noting_to(out)); }
};

// Behind a signature. Such a record is compared in its first's place, and needs no band.
constexpr char is_copy = 'c';

struct KeepSharedBuckets {
  std::string first;
  std::string position;
  std::string value;

  void operator()(std::uint64_t bucket, auto& members, auto& out) {
    if (bucket == of_input_index) return write_index(members, out);
    std::size_t count = 0;
    for (const std::string_view member : members) {
      position = member.substr(0, position_size);
      if (++count == 1) first = position;
      if (bucket < of_band)
        out.emit(position,
                 value.assign(member.substr(position_size)).append(count > 1 ? 1 : 0, is_copy));
      if (count == 1) continue;
      value = view_of(bucket);
      if (count == 2) out.emit(first, value);
      out.emit(position, value);
    }
  }
  static void write_index(auto& runs, mr::Task& out) {
    InputIndexWriter index;
    for (const std::string_view run : runs)
      index.add(position_in(run.data()), run.substr(2 * position_size),
                position_in(&run[position_size]).second, out);
    index.finish(out);
  }
};

struct AddSignatures {
  std::string signature;
  std::vector<std::uint64_t> buckets;
  std::string key;

  void operator()(std::string_view position, auto& values, auto& out) {
    buckets.clear();
    for (const std::string_view value : values) {
      value.size() == bucket_size
          ? void(std::memcpy(&buckets.emplace_back(), value.data(), bucket_size))
          : void(signature = value);
    }
    if (signature.size() > min_hashes)
      std::erase_if(buckets, [](auto bucket) { return bucket >= of_band; });
    signature.resize(min_hashes);
    for (const std::uint64_t bucket : buckets)
      out.emit(key.assign(view_of(bucket)).append(position), signature);
  }
};

// A member is compared with a bounded number of earlier ones, and not with those of a cluster that
// it has joined already. So a bucket of any size takes linear time.
struct LinkSimilar {
  static constexpr std::size_t window = 256;
  struct Member {
    Signature signature;
    Position cluster;  // the member that it was first linked to, or itself
  };

  Similarity similarity;
  std::string bucket;
  std::deque<Member> earlier;
  std::vector<Position> joined;

  void operator()(std::string_view key, auto& signatures, mr::ReduceOutput& out) {
    if (key.substr(0, bucket_size) != bucket) earlier.clear();
    bucket = key.substr(0, bucket_size);
    Member member{{}, position_in(&key[bucket_size])};
    (*signatures.begin()).copy(member.signature.data(), min_hashes);
    joined.clear();
    for (Member& other : earlier) {
      if (std::ranges::find(joined, other.cluster) == joined.end()) {
        if (!similarity.reaches_threshold(member.signature, other.signature)) continue;
        joined.push_back(other.cluster);
        out.write(key.substr(bucket_size), to_bytes(other.cluster));
      }
      other.cluster = joined[0];
    }
    if (!joined.empty()) member.cluster = joined[0];
    if (!earlier.empty() && earlier.back().signature == member.signature) return;
    if (earlier.size() == window) earlier.pop_front();
    earlier.push_back(member);
  }
};

BytesJob passing_on(const char* name) {
  return BytesJob(name).map(BytesFile{}, [](const std::string& key, const std::string& value,
                                            auto& out) { out.emit(key, value); });
}

}  // namespace

mr::AnyJob sign_records(const RecordInput& input, const ComparedText& compared,
                        const Similarity& similarity) {
  return input
      .map(mr::Job<std::uint64_t, std::string_view>("sign"), EmitBuckets{compared, similarity})
      .reduce(KeepSharedBuckets{}, BytesFile{});
}

mr::Stage find_similar_pairs(mr::Pipeline& pipeline, const mr::Stage& signed_records,
                             const Similarity& similarity) {
  BytesJob compare = passing_on("compare");
  partition_by_start(compare, bucket_size);
  return pipeline.run(
      compare.reduce(LinkSimilar{similarity}),
      {pipeline.run(passing_on("join").reduce(AddSignatures{}, BytesFile{}), {signed_records})});
}

}  // namespace mrapp
