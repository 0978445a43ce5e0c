#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "skiff/tensor.h"

namespace skiff {

// What a variable holds between the stages of a run: a tensor, an array of them, or nothing yet.
// Copies share it. The `name` that a function takes is the variable's, for its error.
class Held {
 public:
  using Array = std::vector<Held>;

  Held() = default;
  explicit Held(LoDTensor tensor) : tensor_(std::make_shared<LoDTensor>(std::move(tensor))) {}
  // The list counts against the run's memory limit.
  explicit Held(Array items);
  // `tensor` must outlive the run.
  static Held Borrow(const LoDTensor& tensor);
  // For a tensor that shares its elements with no other.
  static Held Writable(LoDTensor tensor);

  // Whether it is the only holder of such a tensor.
  bool MayOverwrite() const { return writable_ && tensor_.use_count() == 1; }

  bool is_set() const { return borrowed_ != nullptr || tensor_ || items_; }

  const LoDTensor& Tensor(std::string_view name) const;
  // The one element of a condition or an index.
  int64_t Integer(std::string_view name) const;
  // A variable that holds nothing is an empty array.
  const Array& Items(std::string_view name) const;

  // These leave it holding nothing, and copy only what something else shares.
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
