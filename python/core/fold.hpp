// The built-in reducers, and a Python combiner.
#pragma once

#include <memory>

#include "key_codec.hpp"
#include "mr/detail/job_spec.hpp"

namespace mr::python {

// Joins the values of a key two at a time, in the map and again in the reduce. A result keeps the
// key's spelling of its first value.
class Fold : public detail::Combiner {
 public:
  // Writes a value that map has emitted, in the form that start() and add() take.
  virtual void encode(const Item& value, Scratch& out) = 0;
  // The result as the user sees it. The caller holds the interpreter's lock.
  virtual py::object value() = 0;

  // Whether encode() would now write an int64 as encode_value() does.
  bool keeps_integers() const { return keeps_integers_; }

  bool in_place() const final { return true; }
  void start(std::string_view value) final;
  void add(std::string_view value) final;
  std::string_view result() final;

 protected:
  // These three see no spelling.
  virtual void begin(std::string_view value) = 0;
  virtual void join(std::string_view later) = 0;
  virtual void store(Scratch& out) = 0;

  // As update(). make(total, later) returns false if the result does not fit.
  template <class Make>
  std::size_t update_each(std::span<const Update> updates, detail::Probe& probe, Make make) {
    for (const Update& update : updates) {
      std::string_view held(update.total, update.total_size());
      std::string_view later = update.pair->value();
      const std::span total(update.total + take_spelling(held).size(),
                            update.total + update.total_size());
      take_spelling(later);
      probe.look_at(update.pair);
      if (!make(total, later)) return static_cast<std::size_t>(&update - updates.data());
    }
    return updates.size();
  }
  static bool overwrite(std::span<char> total, std::string_view result) {
    if (result.size() == total.size()) result.copy(total.data(), total.size());
    return result.size() == total.size();
  }
  // Makes one update through begin(), join() and store().
  bool update_slowly(std::span<char> total, std::string_view later);

  bool keeps_integers_ = true;

 private:
  std::string spelling_;
  Scratch result_;
};

// `how` is the name of a built-in reducer, or a function of two values.
std::function<std::unique_ptr<Fold>()> fold_maker(const py::object& how);

}  // namespace mr::python
