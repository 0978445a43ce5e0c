#include "skiff/op_context.h"

#include <utility>

#include "framework/check.h"
#include "skiff/emitter.h"
#include "skiff/op_def.h"

namespace skiff {
namespace {

const Operand& FirstOrAbsent(std::span<const Operand> slot) {
  static const Operand kAbsent;
  return slot.empty() ? kAbsent : slot.front();
}

}  // namespace

int64_t Operand::numel(int first, int last) const {
  return Numel(std::span(shape.begin() + first, shape.begin() + last)).value();
}

std::string ToString(const Operand& input) {
  return Format("input {} \"{}\"", input.slot, input.name);
}

const Operand& OpContext::In(std::string_view slot) const { return FirstOrAbsent(InList(slot)); }

std::span<const Operand> OpContext::InList(std::string_view slot) const {
  return inputs_[def_.InputIndex(slot)];
}

std::optional<std::vector<Dim>> OpContext::Ints(std::string_view slot) const {
  // A declared count comes from the file and could be huge, so it must not decide the size of an
  // allocation.
  constexpr int64_t kMaxUnknown = 1024;
  const bool one_each = def_.inputs[def_.InputIndex(slot)].list;
  std::vector<Dim> ints;
  for (const Operand& input : InList(slot)) {
    Dim count = Numel(input.shape);
    if (one_each) {
      Require(count.MayBe(1), "{} has {} elements, expected 1", input, count);
      count = 1;
    }
    if (input.value != nullptr) {
      const LoDTensor longs = input.value->Cast(DType::kInt64);
      for (const int64_t value : longs.data<int64_t>()) ints.emplace_back(value);
    } else if (count.MayBeAtLeast(kMaxUnknown)) {
      return std::nullopt;
    } else {
      ints.resize(ints.size() + static_cast<size_t>(count.value()));
    }
  }
  return ints;
}

Shape OpContext::ScalarShape() const { return paddle_version_ >= 2'005'000 ? Shape{} : Shape{1}; }

InferContext::InferContext(const OpDef& def, const Operands& inputs, int64_t paddle_version)
    : OpContext(def, inputs, paddle_version), outputs_(def.outputs.size()) {}

void InferContext::Output(std::string_view slot, TensorMeta meta) {
  for (const Dim extent : meta.shape) {
    Require(extent.MayBeAtLeast(0), "output {} would have the shape {}", slot, meta.shape);
  }
  static_cast<void>(Numel(meta.shape) * SizeOf(meta.dtype));  // throws on overflow
  if (meta.shape.empty() || (meta.lod.known() && !meta.shape[0].MayBe(meta.lod.rows()))) {
    meta.lod = {};
  }
  outputs_[def().OutputIndex(slot)].push_back(std::move(meta));
}

ComputeContext::ComputeContext(const OpDef& def, const Operands& inputs, int64_t paddle_version)
    : OpContext(def, inputs, paddle_version), outputs_(def.outputs.size()) {}

void ComputeContext::Output(std::string_view slot, LoDTensor tensor) {
  outputs_[def().OutputIndex(slot)].push_back(std::move(tensor));
}

const Operand& Emitter::Out(std::string_view slot) const { return FirstOrAbsent(OutList(slot)); }

std::span<const Operand> Emitter::OutList(std::string_view slot) const {
  return outputs_[def().OutputIndex(slot)];
}

}  // namespace skiff
