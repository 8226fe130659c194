#pragma once

#include <optional>
#include <string>
#include <vector>

#include "mr/formats.hpp"
#include "scalar.hpp"

namespace mr::python {

// Makes what json.loads would of a document that the engine has parsed.
class JsonObjects final : Json::Visitor {
 public:
  // `fields` names the members of the outermost object that are wanted, or is None for all.
  explicit JsonObjects(const py::object& fields);

  py::object operator()(const Json& document);

 private:
  struct Open {
    py::object container;
    py::object name;  // of the member that comes next, in an object
  };

  void null() override { add(py::none()); }
  void boolean(bool value) override { add(py::bool_(value)); }
  void integer(std::int64_t value) override { add(checked(PyLong_FromLongLong(value))); }
  void large_integer(std::uint64_t value) override { add(py::int_(value)); }
  void number(double value) override { add(checked(PyFloat_FromDouble(value))); }
  void string(std::string_view value) override { add(text_object(value)); }
  bool key(std::string_view name) override;
  void begin_array() override { open_.push_back({checked(PyList_New(0))}); }
  void begin_object() override { open_.push_back({checked(PyDict_New())}); }
  void end() override;

  void add(py::object value);
  bool is_wanted(std::string_view name) const;
  py::object load_in_python(std::string_view text) const;

  std::optional<std::vector<std::string>> fields_;
  // Documents repeat their names, and a str that is kept has its hash already.
  std::vector<std::pair<std::string, SharedObject>> names_;
  // These hold nothing between two documents.
  std::vector<Open> open_;
  py::object result_;
};

}  // namespace mr::python
