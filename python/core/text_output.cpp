#include "text_output.hpp"

namespace mr::python {

void TextOutput::write(py::handle record) {
  if (PyTuple_Check(record.ptr()) && !fields_of(record).empty()) {
    write_fields(fields_of(record), false);
  } else {
    write_field(record);
  }
  end_line();
}

void TextOutput::write_pair(py::handle key, py::handle value) {
  write_fields(std::array{key.ptr(), value.ptr()}, false);
  end_line();
}

void TextOutput::write_fields(std::span<PyObject* const> fields, bool nested) {
  note('(');
  for (PyObject* field : fields) {
    if (!nested && PyTuple_Check(field) && !fields_of(field).empty()) {
      write_fields(fields_of(field), true);
    } else {
      write_field(field);
    }
  }
  note(')');
}

void TextOutput::write_field(py::handle field) {
  if (!std::exchange(is_first_field_, false)) text_.put('\t');
  can_be_read_ &= !last_had_tab_;
  const ScalarOf scalar(field, Subclasses::convert);
  if (scalar.is_text() || scalar.kind == Scalar::Kind::bytes)
    return write_text(scalar.bytes, scalar.is_text() ? text : bytes);
  if (scalar.kind == Scalar::Kind::object) {
    if (!to_text_) to_text_ = converter("to_text");
    const py::tuple converted = call(to_text_, py::handle(scalar.object));
    return write_text(bytes_of(converted[0]), converted[1].cast<bool>() ? literal : text);
  }
  write_scalar(text_, scalar);
  const bool is_number = scalar.is_whole() || scalar.kind == Scalar::Kind::real;
  note(static_cast<char>('@' | (is_number                           ? literal
                                : scalar.kind == Scalar::Kind::none ? none
                                                                    : text)));
}

void TextOutput::write_text(std::string_view content, Held held) {
  text_.write(content);
  note(static_cast<char>('@' | held | (content.empty() ? empty : 0)));
  unsigned tabs = 0;
  unsigned feeds = 0;
  for (const char letter : content) {
    tabs |= letter == '\t' ? 1U : 0U;
    feeds |= letter == '\n' ? 1U : 0U;
  }
  last_had_tab_ = tabs != 0;
  can_be_read_ &= feeds == 0;
}

void TextOutput::note(char letter) {
  if (records_ == 0) {
    layout_ += letter;
  } else if (noted_ < layout_.size() &&
             (letter >= '@' ? layout_[noted_] >= '@' : layout_[noted_] == letter)) {
    layout_[noted_] = static_cast<char>(layout_[noted_] | letter);
  } else {
    can_be_read_ = false;
  }
  ++noted_;
}

void TextOutput::end_line() {
  text_.put('\n');
  can_be_read_ &= std::exchange(noted_, 0) == layout_.size();
  is_first_field_ = true;
  last_had_tab_ = false;
  ++records_;
}

void TextOutput::finish() {
  constexpr std::size_t longest_layout = 150;  // a counter's name has a limit
  if (records_ == 0) return;
  const bool known = can_be_read_ && layout_.size() <= longest_layout;
  host_.counter(std::string(detail::field_counter_prefix) + (known ? layout_ : "?")) +=
      static_cast<std::int64_t>(records_);
}

}  // namespace mr::python
