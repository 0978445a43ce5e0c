#include "skiff/scope.h"

#include <utility>

#include "framework/check.h"
#include "framework/stamp.h"

namespace skiff {

void Scope::Set(const std::string& name, LoDTensor tensor) {
  entries_.insert_or_assign(name, Entry{std::move(tensor), NewStamp()});
}

const LoDTensor* Scope::Find(std::string_view name) const {
  const auto entry = entries_.find(name);
  return entry == entries_.end() ? nullptr : &entry->second.tensor;
}

const LoDTensor& Scope::Get(std::string_view name) const {
  const LoDTensor* tensor = Find(name);
  if (tensor == nullptr) {
    Fail(ErrorKind::kNotFound,
         "the variable \"{}\" has no value: load the weights or run the startup program", name);
  }
  return *tensor;
}

uint64_t Scope::Version(std::string_view name) const {
  const auto entry = entries_.find(name);
  return entry == entries_.end() ? 0 : entry->second.version;
}

std::vector<std::string> Scope::Names() const {
  std::vector<std::string> names;
  names.reserve(entries_.size());
  for (const auto& entry : entries_) names.push_back(entry.first);
  return names;
}

}  // namespace skiff
