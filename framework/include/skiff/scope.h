#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "skiff/tensor.h"

#pragma GCC visibility push(default)
namespace skiff {

// Named tensors that outlast a run: weights and other persistable variables, never temporaries.
// Any number of threads may read a scope that none writes.
class Scope {
 public:
  // Adds or replaces a tensor. After changing a tensor's elements in place, set it again: executors
  // keep folded and packed copies until its version changes.
  void Set(const std::string& name, LoDTensor tensor);

  // Null if absent.
  const LoDTensor* Find(std::string_view name) const;
  // Throws if absent.
  const LoDTensor& Get(std::string_view name) const;

  // Differs after each `Set` of `name`, and is 0 while it is absent.
  uint64_t Version(std::string_view name) const;

  // Sorted in byte order.
  std::vector<std::string> Names() const;

 private:
  struct Entry {
    LoDTensor tensor;
    uint64_t version = 0;
  };

  std::map<std::string, Entry, std::less<>> entries_;
};

}  // namespace skiff
#pragma GCC visibility pop
