#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "executor/run/control/control.h"
#include "framework/check.h"
#include "operators/common/axes.h"
#include "operators/control/control.h"

namespace skiff {
namespace {

// An array may be filled out of order, but one huge index must not allocate gigabytes.
constexpr int64_t kMaxGap = int64_t{1} << 16;

RuntimeValue Write(ControlCall& call) {
  call.In("X").Tensor(call.Name("X"));  // throws unless X is a tensor
  RuntimeValue::Array items = call.In("Array").ReleaseItems(call.Name("Array"));
  GrowTo(items, call, kMaxGap) = std::move(call.In("X"));
  return RuntimeValue(std::move(items));
}

// `which` is Starts or Ends. A bound counts from the end when negative.
int64_t Bound(ControlCall& call, const std::string& which, const Dims& attribute, int64_t length) {
  const auto from_end = [length](int64_t bound) { return bound < 0 ? bound + length : bound; };
  for (const std::string& slot : {which + "Tensor", which + "TensorList"}) {
    if (call.node.In(slot) != kNoValue) return from_end(call.Integer(slot));
  }
  Require(attribute.size() == 1, "an array has one axis, but the bounds are {}", attribute);
  return from_end(attribute.front());
}

RuntimeValue Slice(const ops::SliceArray& attrs, ControlCall& call) {
  const RuntimeValue::Array& items = call.In("Input").Items(call.Name("Input"));
  const auto [first, last] = RangeOf(attrs, call, std::ssize(items));
  if (attrs.dense) return ItemAt(items, first, call.Name("Input"));
  return RuntimeValue(RuntimeValue::Array(items.begin() + first, items.begin() + last));
}

RuntimeValue Push(ControlCall& call) {
  RuntimeValue::Array frames = call.In("Array").ReleaseItems(call.Name("Array"));
  frames.emplace_back(std::move(call.inputs[0]));
  return RuntimeValue(std::move(frames));
}

std::vector<RuntimeValue> Pop(ControlCall& call) {
  const std::string& name = call.Name("X");
  RuntimeValue::Array frames = call.In("X").ReleaseItems(name);
  Require(!frames.empty(), "the array \"{}\" has no frame left", name);
  RuntimeValue::Array values = frames.back().ReleaseItems(name);
  frames.pop_back();
  const size_t wanted = call.node.outputs.back().size();
  Require(wanted == 0 || values.size() == wanted,
          "the frame has {} values, but Out has {} variables", values.size(), wanted);
  const RuntimeValue more(LoDTensor::From<bool>({1}, {!frames.empty()}));
  values.insert(values.begin(), {RuntimeValue(std::move(frames)), more});
  return values;
}

std::vector<RuntimeValue> Join(const ops::ArrayToTensor& attrs, ControlCall& call) {
  const std::string& name = call.Name("X");
  const RuntimeValue::Array& items = call.In("X").Items(name);
  const TensorMeta first = ItemAt(items, 0, name).Tensor(name).meta();
  const int axis = ops::NormalizeAxis("axis", attrs.axis, first.rank() + (attrs.use_stack ? 1 : 0));

  std::vector<LoDTensor> parts;
  std::vector<int32_t> extents;
  Dims dims = ToDims(first.shape);
  if (attrs.use_stack) dims.insert(dims.begin() + axis, 1);
  int64_t& total = dims[static_cast<size_t>(axis)] = 0;
  Shape expected = first.shape;
  if (!attrs.use_stack) expected[static_cast<size_t>(axis)] = Dim();
  for (int64_t i = 0; i < std::ssize(items); ++i) {
    const LoDTensor& part = parts.emplace_back(ItemAt(items, i, name).Tensor(name).ToHost());
    Require(part.dtype() == first.dtype && MayBeEqual(ToShape(part.dims()), expected),
            "item {} of the array \"{}\" is {}, but item 0 is {}", i, name, part.meta(), first);
    const int64_t extent = axis < part.rank() ? part.dims()[static_cast<size_t>(axis)] : 1;
    extents.push_back(Saturate<int32_t>(static_cast<double>(extent)));
    total = (Dim(total) + (attrs.use_stack ? 1 : extent)).value();
  }

  LoDTensor joined(first.dtype, dims);
  const auto rows = joined.numel() == 0 ? 0 : Numel(std::span(dims.begin(), dims.begin() + axis));
  std::byte* to = joined.bytes().data();
  for (int64_t row = 0; row < rows; ++row) {
    for (const LoDTensor& part : parts) {
      const int64_t bytes = part.size_bytes() / rows;
      to = std::copy_n(part.bytes().data() + row * bytes, bytes, to);
    }
  }
  return {RuntimeValue(std::move(joined)),
          RuntimeValue(LoDTensor::From({std::ssize(extents)}, extents))};
}

}  // namespace

RuntimeValue& GrowTo(RuntimeValue::Array& items, ControlCall& call, int64_t max_gap) {
  const int64_t index = call.Integer("I");
  Require(index >= 0 && index - std::ssize(items) <= max_gap,
          "input I \"{}\" is {}, which is out of reach of an array of {} items; the gap may be {}, "
          "which is a fixed limit",
          call.Name("I"), index, items.size(), max_gap);
  items.resize(std::max(items.size(), static_cast<size_t>(index) + 1));
  return items[static_cast<size_t>(index)];
}

ItemRange RangeOf(const ops::SliceArray& attrs, ControlCall& call, int64_t length) {
  const int64_t start = Bound(call, "Starts", attrs.starts, length);
  if (attrs.dense) return {start, start};
  const int64_t first = std::clamp<int64_t>(start, 0, length);
  return {first, std::clamp(Bound(call, "Ends", attrs.ends, length), first, length)};
}

const RuntimeValue& ItemAt(const RuntimeValue::Array& items, int64_t index,
                           const std::string& name) {
  Require(index >= 0 && index < std::ssize(items), "the array \"{}\" has {} items, and none at {}",
          name, items.size(), index);
  const RuntimeValue& item = items[static_cast<size_t>(index)];
  Require(item.is_set(), "item {} of the array \"{}\" was never written", index, name);
  return item;
}

std::vector<RuntimeValue> RunArrayOperator(ControlCall& call) {
  const Node& node = call.node;
  if (const auto* regrouping = node.As<ops::Regrouping>()) return Regroup(*regrouping, call);
  if (node.As<ops::WriteToArray>() != nullptr) return {Write(call)};
  if (node.As<ops::PushFrame>() != nullptr) return {Push(call)};
  if (node.As<ops::PopFrame>() != nullptr) return Pop(call);
  if (const auto* slice = node.As<ops::SliceArray>()) return {Slice(*slice, call)};
  if (const auto* join = node.As<ops::ArrayToTensor>()) return Join(*join, call);
  if (node.As<ops::ReadFromArray>() != nullptr)
    return {ItemAt(call.In("X").Items(call.Name("X")), call.Integer("I"), call.Name("X"))};
  Require(node.As<ops::ArrayLength>() != nullptr,
          "the executor does not implement this control-flow operator");
  return {RuntimeValue(
      LoDTensor::From<int64_t>({1}, {std::ssize(call.In("X").Items(call.Name("X")))}))};
}

}  // namespace skiff
