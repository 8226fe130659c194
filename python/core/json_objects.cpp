#include "json_objects.hpp"

#include <algorithm>

namespace mr::python {

JsonObjects::JsonObjects(const py::object& fields) {
  if (!fields.is_none()) fields_ = bytes_of_each(fields);
}

py::object JsonObjects::operator()(const Json& document) {
  try {
    if (!document.visit(*this)) return load_in_python(document.text());
  } catch (...) {
    open_.clear();
    throw;
  }
  return std::move(result_);
}

bool JsonObjects::is_wanted(std::string_view name) const {
  return !fields_ || std::ranges::find(*fields_, name) != fields_->end();
}

py::object JsonObjects::load_in_python(std::string_view text) const {
  py::object all = py::module_::import("json").attr("loads")(text_object(text));
  if (!fields_ || !PyDict_Check(all.ptr())) return all;
  py::dict wanted;
  for (const auto [name, member] : py::dict(all)) {
    if (is_wanted(bytes_of(name))) wanted[name] = member;
  }
  return wanted;
}

bool JsonObjects::key(std::string_view name) {
  constexpr std::size_t slots = 1024;
  constexpr std::size_t longest_kept = 64;
  if (open_.size() == 1 && !is_wanted(name)) return false;
  if (name.size() > longest_kept) {
    open_.back().name = text_object(name);
    return true;
  }
  names_.resize(slots);
  auto& [text, object] = names_[std::hash<std::string_view>()(name) % slots];
  if (!object || text != name) {
    object = SharedObject(text_object(name));
    text = name;
  }
  open_.back().name = py::reinterpret_borrow<py::object>(object.get());
  return true;
}

void JsonObjects::add(py::object value) {
  if (open_.empty()) {
    result_ = std::move(value);
    return;
  }
  const auto& [container, name] = open_.back();
  const int failed = name ? PyDict_SetItem(container.ptr(), name.ptr(), value.ptr())
                          : PyList_Append(container.ptr(), value.ptr());
  if (failed != 0) throw py::error_already_set();
}

void JsonObjects::end() {
  py::object whole = std::move(open_.back().container);
  open_.pop_back();
  add(std::move(whole));
}

}  // namespace mr::python
