// A key is a word, then a file's number, and then its label unless every rank knows its name. So a
// word's files come in input order.
#include <xxhash.h>

#include <charconv>

#include "file_label.hpp"
#include "jobs.hpp"
#include "key_bytes.hpp"

namespace mrapp {
namespace {

// By the files' numbers, and as they are written. A long list stops early.
std::vector<std::string> known_names;

std::vector<std::string> list_names(const std::vector<mr::ListedFile>& files,
                                    const mr::Options& /*options*/) {
  constexpr std::uint64_t most = 16 << 20;
  std::vector<std::string> names;
  for (std::uint64_t size = 0; names.size() < files.size() && size < most;)
    size += sizeof(std::string) + names.emplace_back(escaped_name(files[names.size()].path)).size();
  return names;
}

constexpr std::size_t number_size = sizeof(std::uint32_t);

std::size_t size_of_word(std::string_view key) { return key.find(std::string_view("\0\0", 2)) + 2; }

struct EmitPostings {
  std::string key;

  void operator()(std::string_view text, auto& out) {
    const std::uint32_t number = out.file_index();
    const std::uint32_t ordered = htobe32(number);
    const std::string name = escaped_name(out.file());
    std::string end(2, '\0');
    end.append(reinterpret_cast<const char*>(&ordered), sizeof ordered);
    if (out.member_offset() || number >= known_names.size() || known_names[number] != name)
      append_text(end, label_prefix(out) + name);

    if (text.find('\0') != text.npos) {
      for (const std::string_view word : mr::words(text)) {
        key.clear();
        append_text(key, word);
        out.emit(key.append(end, 2), 1);
      }
      return;
    }
    key.resize(std::max(key.size(), text.size() + end.size()));
    for (const std::string_view word : mr::words(text)) {
      std::memcpy(key.data(), word.data(), word.size());
      std::memcpy(&key[word.size()], end.data(), end.size());
      out.emit(std::string_view(key.data(), word.size() + end.size()), 1);
    }
  }
};

// A list is written as it comes, since it may name a million files.
struct WritePostings {
  std::string word;  // as it is in a key
  std::string file;  // the same
  std::uint64_t total = 0;
  std::string storage;

  void operator()(std::string_view key, auto& counts, mr::ReduceOutput& out) {
    if (!word.empty() && key.starts_with(word)) {
      key.remove_prefix(word.size());
      end_file(out);
    } else {
      teardown(out);
      word = key.substr(0, size_of_word(key));
      out.append(take_text(key, storage));
    }
    file = key;
    total = mr::sum(counts);
  }
  void teardown(mr::ReduceOutput& out) {
    if (word.empty()) return;
    end_file(out);
    out.write("\n");
  }

  void end_file(mr::ReduceOutput& out) {
    std::uint32_t ordered = 0;
    std::memcpy(&ordered, file.data(), number_size);
    std::string_view label = std::string_view(file).substr(number_size);
    std::array<char, 24> count{':'};
    char* const end = std::to_chars(&count[1], &count.back(), total).ptr;
    out.append("\t",
               label.empty() ? std::string_view(known_names.at(be32toh(ordered)))
                             : name_in_label(take_text(label, storage)),
               std::string_view(count.data(), end));
  }
};

// The form that 0.1.0 had. Its keys always hold the file's name.
mr::AnyJob index_with_names() {
  using Posting = std::tuple<std::string, std::uint32_t, std::string>;
  const auto emit_postings = [](std::string_view text, auto& out) {
    Posting posting{"", out.file_index(), escaped_name(out.file())};
    for (const std::string_view word : mr::words(text)) {
      std::get<0>(posting) = word;
      out.emit(posting, 1);
    }
  };
  return mr::Job<Posting, std::uint64_t>("index")
      .map_blocks(emit_postings)
      .combine(std::plus{})
      .group_by([](const Posting& posting) { return std::get<0>(posting); })
      .reduce([](Posting last, auto& counts, mr::ReduceOutput& out) {
        out.append(std::get<0>(last));
        std::uint64_t total = 0;
        const auto end_file = [&] {
          out.append("\t", std::get<2>(last), ":", std::to_string(std::exchange(total, 0)));
        };
        for (const std::uint64_t count : counts) {
          if (counts.key() != last) end_file(), last = counts.key();
          total += count;
        }
        end_file();
        out.write("\n");
      });
}

}  // namespace

mr::AnyJob index() {
  return mr::Job<std::string_view, std::uint64_t>("index", "For each word, the files that hold it")
      .example("books -o index")
      .survey(known_names, list_names)
      .map_blocks(EmitPostings{})
      .combine(std::plus{})
      .partition([](std::string_view key, std::size_t parts) {
        return static_cast<std::size_t>(XXH3_64bits(key.data(), size_of_word(key)) % parts);
      })
      .reduce(WritePostings{})
      .resumes_as(index_with_names());
}

}  // namespace mrapp
