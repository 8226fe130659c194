#include "table/tablet/family_reader.hpp"

namespace mr::detail::tables {

FamilyReader::FamilyReader(const TabletView& view, FamilyQuery query, SstableCache& cache,
                           ReadMode mode)
    : query_(std::move(query)),
      earliest_(std::max(query_.from, query_.family->oldest(view.now))),
      sstables_(*view.state, query_.family->id, cache, mode) {
  for (const auto& memtable : view.memtables)
    memtables_.push_back(memtable->source(query_.family->id, view.sequence));
}

void FamilyReader::seek(std::string_view start, std::string_view end) {
  end_.clear();
  if (!end.empty()) append_key_text(end_, end);
  target_.clear();
  append_key_text(target_, start);
  merged_.clear();
  for (const auto& memtable : memtables_) {
    memtable->seek(target_);
    merged_.add(*memtable);
  }
  sstables_.seek(start, end, target_, merged_);
  row_size_ = 0;
  settle();
}

// False past the last row.
bool FamilyReader::start_row(std::string_view key) {
  if (!end_.empty() && key >= end_) return false;
  row_size_ = end_of_text(key, 0);
  prefix_.assign(key.data(), row_size_);
  decode_key_text(prefix_, row_);
  row_deleted_at_ = 0;
  return true;
}

// False if it is not wanted, and has been skipped.
bool FamilyReader::start_column(std::string_view key) {
  prefix_.assign(key.data(), end_of_text(key, row_size_ + 1));
  const std::string_view encoded = std::string_view(prefix_).substr(row_size_ + 1);
  if (!query_.qualifiers.empty()) {
    const auto wanted = query_.qualifiers.lower_bound(encoded);
    if (wanted == query_.qualifiers.end()) return skip_past(row_size_), false;
    if (*wanted != encoded) {
      merged_.skip_to(target_.assign(prefix_, 0, row_size_ + 1).append(*wanted));
      return false;
    }
  }
  decode_key_text(encoded, qualifier_);
  if (query_.pattern && !re2::RE2::FullMatch(qualifier_, *query_.pattern))
    return skip_past(prefix_.size()), false;
  column_.assign(query_.family->rules.name).append(1, ':').append(qualifier_);
  later_deletes_.clear();
  current_deletes_.clear();
  kept_ = given_ = 0;
  return true;
}

void FamilyReader::skip_past(std::size_t prefix_size) {
  merged_.skip_to(target_.assign(prefix_, 0, prefix_size).append(1, past_mark));
}

// Cells come newest first, so each delete becomes current once, and is dropped once.
bool FamilyReader::is_deleted(std::uint64_t sequence) {
  while (!later_deletes_.empty() && later_deletes_.front().until > time_) {
    std::ranges::pop_heap(later_deletes_, {}, &Delete::until);
    current_deletes_.push_back(later_deletes_.back());
    later_deletes_.pop_back();
    std::ranges::push_heap(current_deletes_, {}, &Delete::sequence);
  }
  while (!current_deletes_.empty() && current_deletes_.front().from > time_) {
    std::ranges::pop_heap(current_deletes_, {}, &Delete::sequence);
    current_deletes_.pop_back();
  }
  return sequence < row_deleted_at_ ||
         (!current_deletes_.empty() && sequence < current_deletes_.front().sequence);
}

void FamilyReader::settle() {
  const std::uint32_t limit = query_.family->rules.versions;
  done_ = false;
  while (const Source* const entry = merged_.top()) {
    const std::string_view key = entry->key;
    if ((row_size_ == 0 || !key.starts_with(std::string_view(prefix_.data(), row_size_))) &&
        !start_row(key))
      break;
    if (key[row_size_] == delete_mark) {
      row_deleted_at_ = entry->sequence;
      if (query_.keeps_deletes) return;
      merged_.next();
      continue;
    }
    if ((prefix_.size() == row_size_ || !key.starts_with(prefix_)) && !start_column(key)) continue;
    const std::size_t times = prefix_.size() + 1;
    if (key[prefix_.size()] == delete_mark) {
      later_deletes_.push_back({key_time(key, times), key_time(key, times + 8), entry->sequence});
      std::ranges::push_heap(later_deletes_, {}, &Delete::until);
      if (query_.keeps_deletes && entry->sequence >= row_deleted_at_) return;
      merged_.next();
      continue;
    }
    time_ = ~key_time(key, times);
    if (time_ < earliest_ || (limit != 0 && kept_ == limit) ||
        (given_ == query_.versions && query_.versions != all_versions)) {
      skip_past(prefix_.size());
      continue;
    }
    if (!is_deleted(entry->sequence)) {
      ++kept_;
      if (time_ < query_.until) return void(++given_);
    }
    merged_.next();
  }
  done_ = true;
}

}  // namespace mr::detail::tables
