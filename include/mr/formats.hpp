// The built-in readers of text and of whole files.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "mr/reader.hpp"

namespace mr {

// Each file's bytes, decompressed.
class WholeFiles final : public Reader<std::string_view> {
 public:
  ReaderTraits traits() const override { return {.splittable = false, .visits_empty_files = true}; }
  void start(Cursor& /*in*/) override { given_ = false; }
  bool read(Cursor& in, std::string_view& bytes) override;

 private:
  bool given_ = false;
};

// Each file's path, for a map that opens it itself. Each is a task.
class FileNames final : public Reader<std::string_view> {
 public:
  ReaderTraits traits() const override;
  void start(Cursor& /*in*/) override { given_ = false; }
  bool read(Cursor& in, std::string_view& path) override;

 private:
  bool given_ = false;
};

// Lines cut at their first tab, as jobs write them. With no tab the value is empty.
class KeyValueLines final : public Reader<std::pair<std::string_view, std::string_view>> {
 public:
  ReaderTraits traits() const override { return {.text = true, .splits_compressed = true}; }
  void start(Cursor& in) override { in.skip_to_line(); }
  bool read(Cursor& in, Record& record) override;
};

// One JSON document at a time, strict or as Python writes it. Views last until the next parse().
class Json {
 public:
  Json();
  Json(const Json& /*other*/) : Json() {}
  Json& operator=(const Json&) = delete;
  ~Json();

  // Whether a line of JSON Lines holds no document.
  static bool is_blank(std::string_view line);

  // Throws std::invalid_argument. A byte order mark is dropped.
  void parse(std::string_view text);
  std::string_view text() const { return text_; }

  struct Field {
    std::string_view text;  // a string decoded, and any other value as compact JSON
    bool is_string = false;
  };
  // A member's name, or a JSON Pointer such as /user/id. It lasts until the next call.
  std::optional<Field> find(std::string_view name) const;
  // Throws std::invalid_argument if there is none.
  Field at(std::string_view name) const;

  // Is told of each value in a document, in order. An object's names come as key().
  class Visitor {
   public:
    virtual ~Visitor() = default;
    virtual void null() = 0;
    virtual void boolean(bool value) = 0;
    virtual void integer(std::int64_t value) = 0;
    virtual void large_integer(std::uint64_t value) = 0;
    virtual void number(double value) = 0;
    virtual void string(std::string_view value) = 0;
    // Returns whether the member's value is wanted.
    virtual bool key(std::string_view name) = 0;
    virtual void begin_array() = 0;
    virtual void begin_object() = 0;
    virtual void end() = 0;
  };
  // False, with nothing visited, if the document is not strict JSON.
  bool visit(Visitor& visitor) const;

 private:
  friend class JsonLines;
  struct Parser;
  std::unique_ptr<Parser> parser_;
  std::string_view text_;
};

// A document on each line. Blank lines are passed over.
class JsonLines final : public Reader<Json> {
 public:
  ReaderTraits traits() const override { return {.text = true, .splits_compressed = true}; }
  void start(Cursor& in) override { in.skip_to_line(); }
  bool read(Cursor& in, Json& document) override;
};

struct Sequence {
  std::string_view name;  // the header line, without its > or @
  std::string_view bases;
  std::string_view quality;  // empty in FASTA
};

class Fasta final : public Reader<Sequence> {
 public:
  ReaderTraits traits() const override { return {.text = true, .splits_compressed = true}; }
  void start(Cursor& in) override;
  bool read(Cursor& in, Sequence& sequence) override;

 private:
  std::string text_;
};

// Records of four lines. If a file's first records are wrapped, any may be, and it is not split.
class Fastq final : public Reader<Sequence> {
 public:
  ReaderTraits traits() const override { return {.text = true, .splits_compressed = true}; }
  bool can_split(std::string_view head) const override;
  void start(Cursor& in) override;
  bool read(Cursor& in, Sequence& sequence) override;

 private:
  bool follows_record_ = false;  // so what comes next must be one too
  bool wrapped_ = false;
  std::string text_;  // of a wrapped record
};

// The bases of FASTA or FASTQ, a line at a time, each with the next `overlap` bases of its
// sequence. Every window of overlap + 1 bases is so in one record, and a chromosome can be split.
class Bases final : public Reader<std::string_view> {
 public:
  explicit Bases(std::size_t overlap) : overlap_(overlap) {}
  ReaderTraits traits() const override { return {.text = true, .splits_compressed = true}; }
  bool can_split(std::string_view head) const override;
  void start(Cursor& in) override;
  bool read(Cursor& in, std::string_view& bases) override;

 private:
  std::size_t overlap_;
  std::optional<Fastq> fastq_;
  std::string text_;
};

}  // namespace mr
