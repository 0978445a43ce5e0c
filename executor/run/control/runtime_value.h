#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "skiff/tensor.h"

namespace skiff {

// The value of a variable between the stages of a run: a tensor, an array of tensors, or nothing
// yet. Copies share the value. Each `name` parameter is the variable's name, for error messages.
class RuntimeValue {
 public:
  using Array = std::vector<RuntimeValue>;

  RuntimeValue() = default;
  explicit RuntimeValue(LoDTensor tensor)
      : tensor_(std::make_shared<LoDTensor>(std::move(tensor))) {}
  // The list counts against the run's memory limit.
  explicit RuntimeValue(Array items);
  // `tensor` must outlive the run.
  static RuntimeValue Borrow(const LoDTensor& tensor);
  // For a tensor that shares its elements with no other.
  static RuntimeValue Writable(LoDTensor tensor);

  // Whether this came from `Writable` and is the tensor's only owner.
  bool MayOverwrite() const { return writable_ && tensor_.use_count() == 1; }

  bool is_set() const { return borrowed_ != nullptr || tensor_ || items_; }
  bool is_array() const { return items_ != nullptr; }

  const LoDTensor& Tensor(std::string_view name) const;
  // Returns the only element of a tensor, such as a condition or an index.
  int64_t Integer(std::string_view name) const;
  // A variable that holds nothing is an empty array.
  const Array& Items(std::string_view name) const;

  // These move the value out and leave this unset. They copy it only if it has another owner.
  LoDTensor Release(std::string_view name);
  Array ReleaseItems(std::string_view name);

 private:
  // At most one is set.
  const LoDTensor* borrowed_ = nullptr;
  std::shared_ptr<LoDTensor> tensor_;
  std::shared_ptr<Array> items_;

  bool writable_ = false;
};

}  // namespace skiff
