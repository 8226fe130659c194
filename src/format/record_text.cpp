#include "mr/detail/string_sink.hpp"
#include "mr/record_file.hpp"

namespace mr {
namespace {

using namespace detail;
using Bytes = Decoder<Role::value>;

constexpr int deepest_nesting = 1000;

template <class T>
T take(Bytes& bytes) {
  T item{};
  bytes.visit(item);
  return item;
}

template <class... Numbers>
bool print_number(char kind, Bytes& bytes, ByteSink& text) {
  return ((kind == tag::of_number<Numbers>() && (write_text(text, take<Numbers>(bytes)), true)) ||
          ...);
}

// As write_text would the item itself.
void print(Bytes& bytes, ByteSink& text, int depth) {
  if (depth > deepest_nesting) throw std::invalid_argument("a record nests more than 1,000 deep");
  char kind = take<char>(bytes);
  for (; kind == tag::alternative; kind = take<char>(bytes)) take<char>(bytes);
  if (kind == tag::text) return text.write(take<std::string>(bytes));
  if (kind == tag::pointer) {
    return text.write("<" + std::to_string(take<std::string>(bytes).size()) + " bytes>");
  }
  if (kind == tag::open) {
    if (depth > 0) text.put('(');
    for (bool first = true; !bytes.rest().starts_with(tag::close); first = false) {
      if (!first) text.put(',');
      print(bytes, text, depth + 1);
    }
    take<char>(bytes);
    if (depth > 0) text.put(')');
  } else if (kind == tag::of_number<bool>()) {
    write_text(text, take<std::uint8_t>(bytes));
  } else if (kind != tag::absent &&
             !print_number<char, float, double, std::int8_t, std::int16_t, std::int32_t,
                           std::int64_t, std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>(
                 kind, bytes, text)) {
    throw std::invalid_argument("a record has a type that this program does not know");
  }
}

}  // namespace

bool RecordFileAsText::read(Cursor& in, std::string& line) {
  const auto record = reader_.next(in);
  if (!record) return false;
  try {
    Bytes bytes(*record);
    StringSink text;
    print(bytes, text, 0);
    text.put('\t');
    print(bytes, text, 0);
    line = text.take();
  } catch (const std::exception& error) {
    in.fail(in.offset(), error.what());
  }
  return true;
}

}  // namespace mr
