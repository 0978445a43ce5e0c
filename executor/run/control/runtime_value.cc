#include "executor/run/control/runtime_value.h"

#include <utility>

#include "framework/check.h"
#include "framework/memory_meter.h"

namespace skiff {
namespace {

constinit const RuntimeValue::Array kNoItems;

}  // namespace

RuntimeValue::RuntimeValue(Array items) {
  // An item's cost includes its tensor's metadata and the allocator's overhead.
  constexpr int64_t kItemBytes = 256;
  std::shared_ptr<void> charge = MemoryMeter::Charge(std::ssize(items) * kItemBytes);
  const auto both = std::make_shared<std::pair<Array, std::shared_ptr<void>>>(std::move(items),
                                                                              std::move(charge));
  items_ = {both, &both->first};
}

RuntimeValue RuntimeValue::Borrow(const LoDTensor& tensor) {
  RuntimeValue value;
  value.borrowed_ = &tensor;
  return value;
}

RuntimeValue RuntimeValue::Writable(LoDTensor tensor) {
  RuntimeValue value(std::move(tensor));
  value.writable_ = true;
  return value;
}

const LoDTensor& RuntimeValue::Tensor(std::string_view name) const {
  if (borrowed_ != nullptr) return *borrowed_;
  if (tensor_) return *tensor_;
  if (items_) Fail(ErrorKind::kType, "the variable \"{}\" is an array, expected a tensor", name);
  Fail(ErrorKind::kNotFound, "the variable \"{}\" has no value: nothing that sets it has run",
       name);
}

int64_t RuntimeValue::Integer(std::string_view name) const {
  const LoDTensor& tensor = Tensor(name);
  Require(tensor.numel() == 1, "the variable \"{}\" has the shape {}, expected one element", name,
          tensor.dims());
  if (IsFloat(tensor.dtype())) {
    Fail(ErrorKind::kType, "the variable \"{}\" is {}, expected bool or an integer", name,
         tensor.dtype());
  }
  return tensor.Cast(DType::kInt64).data<int64_t>().front();
}

const RuntimeValue::Array& RuntimeValue::Items(std::string_view name) const {
  if (items_) return *items_;
  if (is_set()) Fail(ErrorKind::kType, "the variable \"{}\" is a tensor, expected an array", name);
  return kNoItems;
}

LoDTensor RuntimeValue::Release(std::string_view name) {
  const RuntimeValue old = std::exchange(*this, {});
  return old.tensor_.use_count() == 1 ? std::move(*old.tensor_) : old.Tensor(name).Clone();
}

RuntimeValue::Array RuntimeValue::ReleaseItems(std::string_view name) {
  const RuntimeValue old = std::exchange(*this, {});
  if (old.items_.use_count() == 1) return std::move(*old.items_);
  return old.Items(name);
}

}  // namespace skiff
