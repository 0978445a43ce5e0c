#include "executor/control/held.h"

#include <utility>

#include "framework/check.h"
#include "framework/memory_meter.h"

namespace skiff {
namespace {

constinit const Held::Array kNoItems;

}  // namespace

Held::Held(Array items) {
  // With the description of the item's tensor, and the allocator's share.
  constexpr int64_t kItemBytes = 256;
  std::shared_ptr<void> charge = MemoryMeter::Charge(std::ssize(items) * kItemBytes);
  const auto both = std::make_shared<std::pair<Array, std::shared_ptr<void>>>(std::move(items),
                                                                              std::move(charge));
  items_ = {both, &both->first};
}

Held Held::Borrow(const LoDTensor& tensor) {
  Held held;
  held.borrowed_ = &tensor;
  return held;
}

Held Held::Writable(LoDTensor tensor) {
  Held held(std::move(tensor));
  held.writable_ = true;
  return held;
}

const LoDTensor& Held::Tensor(std::string_view name) const {
  if (borrowed_ != nullptr) return *borrowed_;
  if (tensor_) return *tensor_;
  if (items_) Fail(ErrorKind::kType, "the variable \"{}\" is an array, expected a tensor", name);
  Fail(ErrorKind::kNotFound, "the variable \"{}\" has no value: nothing that sets it has run",
       name);
}

int64_t Held::Integer(std::string_view name) const {
  const LoDTensor& tensor = Tensor(name);
  Require(tensor.numel() == 1, "the variable \"{}\" has the shape {}, expected one element", name,
          tensor.dims());
  if (IsFloat(tensor.dtype())) {
    Fail(ErrorKind::kType, "the variable \"{}\" is {}, expected bool or an integer", name,
         tensor.dtype());
  }
  return tensor.Cast(DType::kInt64).data<int64_t>().front();
}

const Held::Array& Held::Items(std::string_view name) const {
  if (items_) return *items_;
  if (is_set()) Fail(ErrorKind::kType, "the variable \"{}\" is a tensor, expected an array", name);
  return kNoItems;
}

LoDTensor Held::Release(std::string_view name) {
  const Held was = std::exchange(*this, {});
  return was.tensor_.use_count() == 1 ? std::move(*was.tensor_) : was.Tensor(name).Clone();
}

Held::Array Held::ReleaseItems(std::string_view name) {
  const Held was = std::exchange(*this, {});
  if (was.items_.use_count() == 1) return std::move(*was.items_);
  return was.Items(name);
}

}  // namespace skiff
