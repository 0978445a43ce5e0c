#pragma once

#include <cstddef>
#include <list>
#include <map>
#include <utility>

namespace skiff {

// Keeps the `capacity` values that were used last.
template <typename Key, typename Value>
class LruCache {
 public:
  explicit LruCache(size_t capacity) : capacity_(capacity) {}

  // Returns null if there is no such key.
  Value* Find(const Key& key) {
    const auto found = entries_.find(key);
    if (found == entries_.end()) return nullptr;
    by_recency_.splice(by_recency_.begin(), by_recency_, found->second.place);
    return &found->second.value;
  }

  // Adds an entry, or replaces the value of an existing one.
  Value& Put(const Key& key, Value value) {
    if (Value* old = Find(key)) return *old = std::move(value);
    if (entries_.size() == capacity_) {
      entries_.erase(by_recency_.back());
      by_recency_.pop_back();
    }
    // The list node is spliced in last, so that running out of memory cannot leave a partial entry.
    std::list<Key> place = {key};
    Value& kept = entries_.emplace(key, Entry{std::move(value), place.begin()}).first->second.value;
    by_recency_.splice(by_recency_.begin(), place);
    return kept;
  }

  void Clear() {
    entries_.clear();
    by_recency_.clear();
  }

 private:
  struct Entry {
    Value value;
    std::list<Key>::iterator place;
  };

  size_t capacity_;
  std::list<Key> by_recency_;
  std::map<Key, Entry> entries_;
};

}  // namespace skiff
