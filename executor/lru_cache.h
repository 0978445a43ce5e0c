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

  // Null if absent.
  Value* Find(const Key& key) {
    const auto found = entries_.find(key);
    if (found == entries_.end()) return nullptr;
    by_recency_.splice(by_recency_.begin(), by_recency_, found->second.place);
    return &found->second.value;
  }

  // Adds or replaces.
  Value& Put(const Key& key, Value value) {
    if (Value* old = Find(key)) return *old = std::move(value);
    if (entries_.size() == capacity_) {
      entries_.erase(by_recency_.back());
      by_recency_.pop_back();
    }
    // It is joined last, so that running out of memory leaves no half entry.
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
