// The first byte chooses what the rest is: a line for `table load`, one for `table apply`, or
// changes to a sound log.
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz/harness.hpp"
#include "table/files/log.hpp"
#include "table/model/cell_json.hpp"
#include "table/model/mutation.hpp"

namespace mr::fuzz {
namespace {

using namespace detail;
using namespace detail::tables;

void read_cell(std::string_view line) {
  CellParser parser;
  const Cell cell = parser.cell(line);
  if (cell.time == current_time) return;
  std::string printed;
  append_json(printed, cell);
  require(printed.find('\n') == printed.size() - 1, "a cell is printed as one line");
  CellParser second;
  try {
    const Cell again = second.cell(printed);
    require(std::tie(cell.row, cell.column, cell.time, cell.value) ==
                std::tie(again.row, again.column, again.time, again.value),
            "a printed cell is read as the same");
  } catch (const Error&) {
    require(false, "a printed cell can be read");
  }
}

void read_mutation(std::string_view line) {
  const RowMutation mutation = CellParser().mutation(line);
  std::string again;
  for (FieldReader fields(mutation.encoded_changes()); !fields.done();)
    Change::read(fields).append_to(again);
  require(again == mutation.encoded_changes(), "changes are decoded as they were encoded");
}

// Each change is two bytes for its offset, and a new byte.
void read_log(std::string_view changes) {
  static const std::string path = "/proc/self/fd/" + std::to_string(memfd_create("log", 0));
  const std::vector<std::string> records{"first", "", std::string(700, 'x'), "\xf6mrl", "last"};
  LogWriter writer(path);
  for (const std::string& record : records) {
    writer.append(record);
    writer.sync();
  }
  File file = File::change(path);
  while (!changes.empty()) {
    const unsigned low = take_byte(changes);
    const unsigned high = take_byte(changes);
    file.write_at(high % 4 * 256 + low, std::string(1, static_cast<char>(take_byte(changes))));
  }
  LogReader reader(path);
  std::size_t count = 0;
  for (std::string record; reader.next(record); ++count)
    require(count < records.size() && record == records[count], "a log gives no other record");
  require(count + 1 >= records.size(), "only the last record can be taken for torn");
}

}  // namespace

std::vector<std::string> seeds() {
  const auto mutation = [](const std::string& changes) {
    return '\1' + (R"({"row_base64": "AA==", "changes": [)" + changes + "]}");
  };
  return {
      '\0' + std::string(R"({"row": "a\n", "column": "f:é", "time": 1, "value_base64": "/w=="})"),
      mutation(R"({"set": "f:q", "value": "v", "time": 8}, {"increment": "f:", "by": 2})"),
      mutation(R"({"delete": "f:q", "from": 0, "until": 9}, {"delete_family": "g"})"),
      mutation(R"({"delete_row": true})"), "\2\70\1\1"};
}

void test(std::string_view input) try {
  const unsigned kind = take_byte(input) % 3;
  if (kind == 0) read_cell(input);
  if (kind == 1) read_mutation(input);
  if (kind == 2) read_log(input);
} catch (const Error& error) {
  require(*error.what() != '\0', "a refusal has a cause");
}

}  // namespace mr::fuzz
