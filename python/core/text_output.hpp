#pragma once

#include "output.hpp"

namespace mr::python {

// A line for each record, with tabs between its fields.
//
// It also notes what each field held, in the name of a counter, so that Job.run can read the lines
// back with their types: a letter for each field, and brackets around those of a tuple.
class TextOutput final : public Output {
 public:
  explicit TextOutput(detail::TaskHost& host) : host_(host), text_(*host.text()) {}

  void write(py::handle record) override;
  void write_pair(py::handle key, py::handle value) override;
  void finish() override;

 private:
  // A field's letter is '@' with these bits. mrapp/_result.py reads them.
  enum Held : char { literal = 1, text = 2, none = 4, bytes = 8, empty = 16 };

  void write_fields(std::span<PyObject* const> fields, bool nested);
  void write_field(py::handle field);
  void write_text(std::string_view content, Held held);
  void note(char letter);
  void end_line();

  detail::TaskHost& host_;
  detail::ByteSink& text_;
  py::object to_text_;
  bool is_first_field_ = true;
  bool last_had_tab_ = false;
  bool can_be_read_ = true;  // all lines have the same fields, and none holds a separator
  std::string layout_;
  std::size_t noted_ = 0;  // of this line
};

class JsonOutput final : public Output {
 public:
  explicit JsonOutput(detail::TaskHost& host)
      : text_(*host.text()), to_json_(converter("json_line")) {}

  void write(py::handle record) override {
    text_.write(ScalarOf(call(to_json_, record), Subclasses::keep).bytes);
    text_.put('\n');
    ++records_;
  }

 private:
  detail::ByteSink& text_;
  const py::object to_json_;
};

}  // namespace mr::python
