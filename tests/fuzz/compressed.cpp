// The input is the size of a read, the compression that a file's name suggests, and the file.
#include <optional>

#include "format/codec/decompressor.hpp"
#include "fuzz/harness.hpp"

namespace mr::fuzz {
namespace {

using detail::Compression;

constexpr std::size_t most_read = 1 << 16;

// Nothing if the file is damaged, or holds more than is worth the time.
std::optional<std::string> decompress(std::string_view file, Compression compression,
                                      std::size_t head_size, std::size_t read_size) {
  const std::string_view head = file.substr(0, head_size);
  file.remove_prefix(head.size());
  const auto rest = [&](std::span<char> out) {
    const std::size_t size = file.copy(out.data(), out.size());
    file.remove_prefix(size);
    return size;
  };
  detail::Decompressor decompressor(compression, head, rest, detail::Budget{});
  std::string text;
  try {
    for (std::vector<char> piece(read_size); text.size() < 2 * most_read;) {
      const std::size_t size = decompressor.read(piece);
      text.append(piece.data(), size);
      if (size < read_size) break;
    }
  } catch (const detail::CodecError&) {
    return std::nullopt;
  }
  return text.size() < most_read ? std::optional(text) : std::nullopt;
}

std::string compress(std::string_view text, Compression compression) {
  std::string packed(1000, '\0');
  std::span<char> room = packed;
  for (const auto codec = detail::make_compressor(compression); !codec->step(text, room);) {
  }
  return packed.substr(0, packed.size() - room.size());
}

}  // namespace

std::vector<std::string> seeds() {
  using namespace std::string_literals;
  const std::string gzip = compress("red fox, red hen", Compression::gzip);
  const std::string zstd = compress("red fox, red hen", Compression::zstd);
  const std::string legacy_lz4 = "\x02\x21\x4c\x18\4\0\0\0\x30red"s;
  const std::string bzip2 =
      "BZh91AY&SY\x19\x93\x9b\x6b\0\0\0\1\0\x20\0\x20\0\x21\x18\x46\x82\xee\x48\xa7\x0a\x12\x03\x32\x73\x6d\x60"s;
  return {"\4\3" + bzip2 + bzip2, "\3\1" + gzip + "\0\0"s + gzip,
          "\5\2" + gzip.substr(10, gzip.size() - 18), "\1\6P*M\x18\2\0\0\0ab"s + zstd + zstd,
          "\2\7" + legacy_lz4 + legacy_lz4};
}

void test(std::string_view input) {
  const std::size_t size = take_byte(input) + 1;
  const auto named = static_cast<Compression>(take_byte(input) % 8);
  const Compression compression = detail::compression_of_file(input, named);
  if (compression == Compression::plain) return;
  const auto at_once = decompress(input, compression, input.size(), most_read);
  const auto in_pieces = decompress(input, compression, size, size);
  // zstd checks a frame's stated size only when the whole frame fits one read.
  require(at_once == in_pieces ||
              (input.find("\x28\xb5\x2f\xfd") != input.npos && (!at_once || !in_pieces)),
          "neither the bytes nor a failure depend on the size of a read");
}

}  // namespace mr::fuzz
