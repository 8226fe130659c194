#include "jobs.hpp"

namespace mrapp {
namespace {

void pack_file(std::string_view text, auto& out) {
  if (text.find('\0') != text.npos || !mr::is_utf8(text) || !mr::is_utf8(out.file())) {
    out.named("not-text").write(out.file(), "\n");
    return out.count("not_text");
  }
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  out.emit(mr::JsonObject().add("path", out.file()).add("text", text));
}

}  // namespace

mr::AnyJob pack() {
  return mr::Job<>("pack", "Turn a tree of text files into JSON Lines of path and text")
      .example("project --include '*.py' --exclude build -o corpus")
      .map(mr::WholeFiles{}, [](std::string_view text, auto& out) { pack_file(text, out); })
      .suffix(".jsonl");
}

}  // namespace mrapp
