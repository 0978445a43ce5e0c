// The gradients of the operators that select, store and regroup values. The gradient of an array is
// an array, and a gradient or an item that has no value counts as zero.

#include <algorithm>
#include <functional>
#include <utility>

#include "executor/run/control/control.h"
#include "framework/check.h"
#include "framework/schema.h"
#include "operators/common/axes.h"

namespace skiff {
namespace {

using Items = RuntimeValue::Array;

// The name for errors that only a damaged program can have.
constexpr std::string_view kGradient = "gradient";

// The gradient of an array is filled from its last item, so all of it is one gap.
constexpr int64_t kMaxItems = int64_t{1} << 22;

LoDTensor ZerosLike(const LoDTensor& like) {
  LoDTensor zeros = LoDTensor(like.dtype(), like.dims()).WithLoD(like.lod());
  std::ranges::fill(zeros.bytes(), std::byte{0});
  return zeros;
}

RuntimeValue ZeroFor(const RuntimeValue& value) {
  if (!value.is_set() || value.is_array()) return {};
  return RuntimeValue(ZerosLike(value.Tensor(kGradient)));
}

void RequireGradientOf(const LoDTensor& gradient, DType dtype, const Dims& dims) {
  Require(gradient.dtype() == dtype && gradient.dims() == dims,
          "a gradient is {}, expected {} of the shape {}", gradient.meta(), dtype, dims);
}

RuntimeValue AddGradients(RuntimeValue a, const RuntimeValue& b) {
  if (!a.is_set() || !b.is_set()) return a.is_set() ? std::move(a) : RuntimeValue(b);
  if (a.is_array()) {
    Items sum = a.ReleaseItems(kGradient);
    const Items& more = b.Items(kGradient);
    sum.resize(std::max(sum.size(), more.size()));
    for (size_t i = 0; i < more.size(); ++i) {
      Require(!more[i].is_array(), "an array of arrays has no gradient");
      sum[i] = AddGradients(std::move(sum[i]), more[i]);
    }
    return RuntimeValue(std::move(sum));
  }
  const LoDTensor& first = a.Tensor(kGradient);
  RequireGradientOf(b.Tensor(kGradient), first.dtype(), first.dims());
  LoDTensor sum = first.Cast(WideType(first.dtype()));
  const LoDTensor addend = b.Tensor(kGradient).Cast(sum.dtype());
  Visit(Types<float, double>{}, sum.dtype(), [&]<typename T>() {
    std::ranges::transform(sum.data<T>(), addend.data<T>(), sum.data<T>().begin(), std::plus());
  });
  return RuntimeValue(sum.dtype() == first.dtype() ? sum : sum.Cast(first.dtype()));
}

// Each of the functions below returns a list of values for each output slot.
using Slots = std::vector<std::vector<RuntimeValue>>;

Slots SelectGradient(ControlCall& call) {
  const int64_t mask = call.Integer("Mask");
  Items gradients;
  for (int64_t i = 0; const RuntimeValue& x : call.inputs[0])
    gradients.push_back(i++ == mask ? call.In("Out@GRAD") : ZeroFor(x));
  return {gradients};
}

Slots ReadGradient(ControlCall& call) {
  Items sum = call.In("Sum").ReleaseItems(call.Name("Sum"));
  RuntimeValue& item = GrowTo(sum, call, kMaxItems);
  item = AddGradients(std::move(item), call.In("Out@GRAD"));
  return {{RuntimeValue(std::move(sum))}};
}

// The item that was overwritten has no bearing on the result.
Slots WriteGradient(ControlCall& call) {
  Items rest = call.In("Out@GRAD").ReleaseItems(call.Name("Out@GRAD"));
  const auto index = static_cast<size_t>(call.Integer("I"));
  RuntimeValue item = index < rest.size() ? std::exchange(rest[index], {}) : RuntimeValue();
  return {{item.is_set() ? item : ZeroFor(call.In("X"))}, {RuntimeValue(std::move(rest))}};
}

Slots SliceGradient(const ops::SliceArray& attrs, ControlCall& call) {
  const Items& input = call.In("Input").Items(call.Name("Input"));
  const int64_t first = RangeOf(attrs, call, std::ssize(input)).first;
  if (attrs.dense) ItemAt(input, first, call.Name("Input"));  // throws if there is none
  const RuntimeValue& given = call.In("Out@GRAD");
  Items gradients = attrs.dense ? Items{given} : given.Items(call.Name("Out@GRAD"));
  gradients.insert(gradients.begin(), static_cast<size_t>(first), RuntimeValue());
  return {{RuntimeValue(std::move(gradients))}};
}

Slots JoinGradient(const ops::ArrayToTensor& attrs, ControlCall& call) {
  const std::string& name = call.Name("X");
  const LoDTensor joined = call.In("Out@GRAD").Tensor(call.Name("Out@GRAD")).ToHost();
  std::vector<LoDTensor> parts;
  int64_t total = 0;
  for (const RuntimeValue& item : call.In("X").Items(name))
    total += parts.emplace_back(ZerosLike(item.Tensor(name))).size_bytes();
  Require(total == joined.size_bytes(), "input Out@GRAD is {}, which does not fit the array \"{}\"",
          joined.meta(), name);

  const int axis = ops::NormalizeAxis("axis", attrs.axis, joined.rank());
  const int64_t rows = total == 0 ? 0 : Numel(std::span(joined.dims()).first(axis));
  const std::byte* from = joined.bytes().data();
  for (int64_t row = 0; row < rows; ++row) {
    for (LoDTensor& part : parts) {
      const int64_t bytes = part.size_bytes() / rows;
      std::copy_n(std::exchange(from, from + bytes), bytes, part.bytes().data() + row * bytes);
    }
  }
  return {{RuntimeValue(Items(parts.begin(), parts.end()))}};
}

// A regrouping takes each row at most once. Run on the rows' numbers, it tells where each went.
class RowTracker {
 public:
  // Replaces the tensors in `value` with the numbers of their rows, and returns its gradient, which
  // is zero until `Return` fills it in.
  RuntimeValue Number(RuntimeValue& value) {
    if (!value.is_array()) return NumberTensor(value);
    Items items = value.Items(kGradient);
    Items gradients;
    for (RuntimeValue& item : items) gradients.push_back(NumberTensor(item));
    value = RuntimeValue(std::move(items));
    return RuntimeValue(std::move(gradients));
  }

  // Copies each row of `gradient` to where the same row of `numbers` came from.
  void Return(const RuntimeValue& numbers, const RuntimeValue& gradient) {
    if (!numbers.is_array()) return ReturnTensor(numbers, gradient);
    const Items& items = gradient.Items(kGradient);
    for (size_t i = 0; i < std::min(items.size(), numbers.Items(kGradient).size()); ++i)
      ReturnTensor(numbers.Items(kGradient)[i], items[i]);
  }

 private:
  RuntimeValue NumberTensor(RuntimeValue& value) {
    if (!value.is_set()) return {};
    LoDTensor zeros = ZerosLike(value.Tensor(kGradient));
    Require(zeros.rank() > 0, "a scalar has no rows to regroup");
    LoDTensor numbers = LoDTensor(DType::kInt64, {zeros.dims()[0]}).WithLoD(zeros.lod());
    for (int64_t row = 0; int64_t& number : numbers.data<int64_t>()) {
      const int64_t bytes = zeros.size_bytes() / numbers.numel();
      number = std::ssize(rows_);
      rows_.push_back(zeros.bytes().subspan(row++ * bytes, bytes));
    }
    value = RuntimeValue(std::move(numbers));
    return RuntimeValue(std::move(zeros));
  }

  void ReturnTensor(const RuntimeValue& numbers, const RuntimeValue& gradient) {
    if (!gradient.is_set()) return;
    const LoDTensor source = gradient.Tensor(kGradient).ToHost();
    std::span<const std::byte> rest = source.bytes();
    for (const int64_t number : numbers.Tensor(kGradient).data<int64_t>()) {
      const std::span<std::byte> row = rows_[static_cast<size_t>(number)];
      Require(row.size() <= rest.size(), "the gradient {} has too few elements", source.meta());
      std::ranges::copy(rest.first(row.size()), row.begin());
      rest = rest.subspan(row.size());
    }
    Require(rest.empty(), "the gradient {} has too many elements", source.meta());
  }

  std::vector<std::span<std::byte>> rows_;
};

Slots RegroupGradient(const ops::Regrouping& attrs, ControlCall& call) {
  const OpDef& def = *call.node.def;
  RowTracker tracker;
  Slots gradients;
  for (const SlotDef& slot : def.forward->inputs) {
    if (HasGradient(*def.forward, slot.name))
      gradients.push_back({tracker.Number(call.In(slot.name))});
  }
  const std::vector<RuntimeValue> numbers = Regroup(attrs, call);
  for (size_t i = 0; i < numbers.size(); ++i) {
    for (const RuntimeValue& given :
         call.inputs[def.InputIndex(GradName(def.forward->outputs[i].name))])
      tracker.Return(numbers[i], given);
  }
  return gradients;
}

Slots GradientsBySlot(ControlCall& call) {
  const Node& node = call.node;
  if (node.As<ops::ZeroGradient>() != nullptr)
    return {{call.inputs[0].empty() ? RuntimeValue() : ZeroFor(call.In("X"))}};
  if (node.As<ops::SumGradients>() != nullptr) {
    RuntimeValue sum;
    for (RuntimeValue& part : call.inputs[0])
      sum = AddGradients(std::move(sum), std::exchange(part, {}));
    return {{sum}};
  }
  if (node.AsGradOf<ops::SelectInput>() != nullptr) return SelectGradient(call);
  if (node.AsGradOf<ops::ReadFromArray>() != nullptr) return ReadGradient(call);
  if (node.AsGradOf<ops::WriteToArray>() != nullptr) return WriteGradient(call);
  if (const auto* slice = node.AsGradOf<ops::SliceArray>()) return SliceGradient(*slice, call);
  if (const auto* join = node.AsGradOf<ops::ArrayToTensor>()) return JoinGradient(*join, call);
  return RegroupGradient(std::any_cast<const ops::Regrouping&>(node.attrs), call);
}

}  // namespace

std::vector<RuntimeValue> RunGradient(ControlCall& call) {
  Slots slots = GradientsBySlot(call);
  std::vector<RuntimeValue> results;
  for (size_t i = 0; i < slots.size(); ++i) {
    slots[i].resize(call.node.outputs[i].size());
    std::ranges::move(slots[i], std::back_inserter(results));
  }
  return results;
}

}  // namespace skiff
