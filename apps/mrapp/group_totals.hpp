#pragma once

#include <cstring>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "decimal.hpp"
#include "named_cells.hpp"

namespace mrapp {

// What `group` keeps for each group, as bytes whose size seldom changes: for each measure a count,
// a number, or both.
class GroupTotals {
 public:
  enum class Kind : std::uint8_t { count, sum, mean, min, max };
  struct Measure {
    Kind kind;
    std::size_t column = 0;  // among those that the job reads
    std::string name;        // of that column

    bool counts() const { return kind == Kind::count || kind == Kind::mean; }
    decimal::Join join() const {
      using decimal::Join;
      return kind == Kind::min ? Join::least : kind == Kind::max ? Join::greatest : Join::sum;
    }
  };

  GroupTotals(std::vector<Measure> measures, char mark)
      : measures_(std::move(measures)), mark_(mark) {
    for (const Measure& measure : measures_) {
      if (measure.counts())
        counts_.push_back(std::exchange(usual_size_, usual_size_ + sizeof(std::uint64_t)));
      if (measure.kind == Kind::count) continue;
      numbers_.emplace_back(measure.join(), usual_size_);
      usual_size_ += decimal::usual_size;
    }
  }

  // Sets `totals` to those of this one row.
  void start(const auto& row, std::string& totals) const {
    if (totals.size() != usual_size_) totals.resize(usual_size_);
    std::size_t at = 0;
    for (const Measure& measure : measures_) {
      const auto cell = measure.kind == Kind::count ? std::nullopt
                                                    : named_cell(row, measure.column, measure.name);
      const bool is_there = cell && !cell->text.empty();
      const std::uint64_t count = is_there || measure.kind == Kind::count ? 1 : 0;
      if (measure.counts())
        std::memcpy(&totals[std::exchange(at, at + sizeof count)], &count, sizeof count);
      if (measure.kind == Kind::count) continue;
      at += is_there ? decimal::put(totals, at, NumberText(cell->text, mark_, measure.name))
                     : decimal::put_none(totals, at);
    }
  }

  std::string of_no_rows() const {
    std::string totals(usual_size_, '\0');
    for (const auto& [how, at] : numbers_) decimal::put_none(totals, at);
    return totals;
  }

  // The combiner. The keys of --distinct have empty totals.
  std::string operator()(std::string&& totals, const std::string& later) const {
    if (later.empty()) return std::move(totals);
    std::size_t at = 0;
    const char* next = later.data();
    for (const Measure& measure : measures_) {
      if (measure.counts()) {
        const std::uint64_t count = count_at(&totals[at]) + count_at(next);
        std::memcpy(&totals[at], &count, sizeof count);
        at += sizeof count;
        next += sizeof count;
      }
      if (measure.kind == Kind::count) continue;
      at += decimal::join(measure.join(), totals, at, next);
    }
    return std::move(totals);
  }

  bool in_place(std::span<char> totals, std::string_view later) const {
    if (totals.size() != usual_size_ || later.size() != usual_size_) return false;
    for (const auto& [how, at] : numbers_) {
      if (!decimal::are_alike(&totals[at], &later[at])) return false;
    }
    for (const auto& [how, at] : numbers_) decimal::join_alike(how, &totals[at], &later[at]);
    for (const std::size_t at : counts_) {
      const std::uint64_t count = count_at(&totals[at]) + count_at(&later[at]);
      std::memcpy(&totals[at], &count, sizeof count);
    }
    return true;
  }

  // Sets a text for each measure. One that had no number is empty.
  void finish(const std::string& totals, std::string* texts) const {
    const char* next = totals.data();
    for (const Measure& measure : measures_) {
      std::string& text = *texts++;
      text.clear();
      const std::uint64_t count =
          measure.counts() ? count_at(std::exchange(next, next + sizeof count)) : 0;
      if (measure.kind == Kind::count) {
        text = std::to_string(count);
        continue;
      }
      if (!decimal::is_none(next))
        measure.kind == Kind::mean ? decimal::append_mean(text, next, count, mark_)
                                   : decimal::append_text(text, next, mark_);
      next += decimal::size_of(next);
    }
  }

  std::size_t size() const { return measures_.size(); }

 private:
  static std::uint64_t count_at(const char* bytes) {
    std::uint64_t count = 0;
    std::memcpy(&count, bytes, sizeof count);
    return count;
  }

  std::vector<Measure> measures_;
  char mark_;
  std::size_t usual_size_ = 0;
  // Their places in totals of that size.
  std::vector<std::size_t> counts_;
  std::vector<std::pair<decimal::Join, std::size_t>> numbers_;
};

}  // namespace mrapp
