// The Bigtable paper's Webtable. It stores the pages that are named, under their reversed host
// names, derives each page's anchors with a job, and then updates the table as the paper does.
//   example-webtable DB PAGES       where each line of PAGES is a URL, a tab, and the page
#include <iostream>
#include <mr/mapreduce.hpp>
#include <mr/table.hpp>

namespace {

// www.cnn.com/news becomes com.cnn.www/news, so that a site's pages are neighbours.
std::string row_of(std::string_view url) {
  if (const std::size_t scheme = url.find("://"); scheme != url.npos) url.remove_prefix(scheme + 3);
  std::string_view host = url.substr(0, url.find('/'));
  const std::string_view path = url.substr(host.size());
  std::string row;
  for (std::size_t dot = 0; (dot = host.rfind('.')) != host.npos; host = host.substr(0, dot))
    row.append(host.substr(dot + 1)) += '.';
  return row.append(host).append(path);
}

void create(const mr::Database& db) {
  if (db.rank() == 0) db.create("webtable", {{"anchor"}, {"contents", 3}}, {.may_exist = true});
}

// The key is the row, and the value a column and what it holds.
using Cells = mr::Job<std::string, std::pair<std::string, std::string>>;

const auto write_cells = [](const std::string& row, auto& cells, auto& out) {
  for (const auto& [column, value] : cells) out.emit(row, column, value);
};

const auto emit_page = [](std::string_view url, std::string_view page, auto& out) {
  out.emit(row_of(url), std::pair<std::string, std::string>("contents:", page));
};

const auto emit_anchors = [](const mr::Cell& cell, auto& out) {
  constexpr std::string_view start = "<a href=\"";
  const std::string_view page = cell.value;
  for (std::size_t at = 0; (at = page.find(start, at)) != page.npos;) {
    const std::size_t url = at + start.size();
    const std::size_t text = page.find("\">", url);
    at = page.find("</a>", text);
    if (at == page.npos || text == url) continue;
    out.emit(row_of(page.substr(url, text - url)),
             std::pair("anchor:" + std::string(cell.row),
                       std::string(page.substr(text + 2, at - text - 2))));
  }
};

void update(const mr::Database& db) {
  if (db.rank() != 0) return;
  const mr::Table webtable = db.table("webtable");
  // Write a new anchor and delete an old one.
  webtable.apply(mr::RowMutation("com.cnn.www")
                     .set("anchor:org.c-span.www", "CNN")
                     .delete_column("anchor:com.abc.www"));
  // Print every version of every anchor of that row.
  for (const mr::Cell& cell :
       webtable.get("com.cnn.www", {.columns = {"anchor"}, .versions = mr::all_versions}))
    std::cout << cell.row << ' ' << cell.column << ' ' << cell.value << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return std::cerr << "usage: example-webtable DB PAGES\n", 2;
  MPI_Init(&argc, &argv);
  int status = 0;
  try {
    mr::with_database(argv[1], MPI_COMM_WORLD, create);
    mr::Options options{
        .inputs = {argv[2]}, .output = "table:webtable", .overwrite = true, .db = argv[1]};
    mr::run(
        Cells("pages").map(mr::KeyValueLines{}, emit_page).reduce(write_cells, mr::TableOutput{}),
        options, MPI_COMM_WORLD);
    options.inputs = {"table:webtable"};
    mr::run(Cells("anchors")
                .map(mr::TableCells({.columns = {"contents"}}), emit_anchors)
                .reduce(write_cells, mr::TableOutput{}),
            options, MPI_COMM_WORLD);
    mr::with_database(argv[1], MPI_COMM_WORLD, update);
  } catch (const mr::Error& error) {
    std::cerr << error.what() << '\n';
    status = static_cast<int>(error.status());
  }
  MPI_Finalize();
  return status;
}
