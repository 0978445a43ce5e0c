#include "operators/layers/append.h"

#include "framework/check.h"

namespace skiff::layers {

Variable Append(Builder& builder, const char* type, const Inputs& inputs, Attrs attrs,
                std::vector<SlotDesc> outputs) {
  OpDesc op{.type = type, .outputs = std::move(outputs), .attrs = std::move(attrs)};
  for (const auto& [slot, variable] : inputs) {
    if (!variable) continue;
    Require(&variable->builder() == &builder, "{}: the variable \"{}\" is from another builder",
            type, variable->name());
    if (op.inputs.empty() || op.inputs.back().name != slot) op.inputs.push_back({slot, {}});
    op.inputs.back().vars.push_back(variable->name());
  }
  return builder.Append(std::move(op)).front();
}

Variable Unary(const char* type, const Variable& x, Attrs attrs) {
  return Append(x.builder(), type, {{"X", x}}, std::move(attrs));
}

Variable Binary(const char* type, const Variable& x, const Variable& y, Attrs attrs) {
  return Append(x.builder(), type, {{"X", x}, {"Y", y}}, std::move(attrs));
}

DType TypeOf(const Variable& x) { return x.meta().value_or(TensorMeta{}).dtype; }

}  // namespace skiff::layers
