#include <algorithm>
#include <utility>

#include "executor/run/control/control.h"
#include "framework/check.h"
#include "operators/control/control.h"

namespace skiff {
namespace {

std::vector<RuntimeValue> Loop(ControlCall& call, const RunRegion& run_body) {
  std::vector<RuntimeValue>& variables = call.inputs[1];
  const auto carried = std::ssize(call.node.outputs[0]);
  const std::string& condition = call.Name("Condition");
  while (variables.front().Integer(condition) != 0) {
    // The loop-carried values are moved, so that the body can append to an array in place.
    std::vector<RuntimeValue> feeds(variables.size());
    std::swap_ranges(variables.begin(), variables.begin() + carried, feeds.begin());
    std::copy(variables.begin() + carried, variables.end(), feeds.begin() + carried);
    std::ranges::move(run_body(std::move(feeds)), variables.begin());
  }
  return std::move(variables);
}

bool IsTaken(const ops::ConditionalBlock& attrs, ControlCall& call) {
  const std::vector<RuntimeValue>& tested = call.inputs[0];
  if (attrs.is_scalar_condition) {
    Require(tested.size() == 1, "input Cond has {} variables, expected 1", tested.size());
    return call.Integer("Cond") != 0;
  }
  for (size_t i = 0; i < tested.size(); ++i) {
    if (tested[i].Tensor(call.graph.values[call.node.inputs[0][i]].name).numel() == 0) return false;
  }
  return true;
}

RuntimeValue Select(ControlCall& call) {
  std::vector<RuntimeValue>& candidates = call.inputs[0];
  const int64_t mask = call.Integer("Mask");
  Require(mask >= 0 && mask < std::ssize(candidates),
          "input Mask \"{}\" is {}, but X has {} variables", call.Name("Mask"), mask,
          candidates.size());
  return std::move(candidates[static_cast<size_t>(mask)]);
}

}  // namespace

std::vector<RuntimeValue> RunControl(ControlCall call, const RunRegion& run_region) {
  if (call.node.As<ops::While>() != nullptr) return Loop(call, run_region);
  if (const auto* branch = call.node.As<ops::ConditionalBlock>()) {
    const bool taken = IsTaken(*branch, call);
    return taken ? run_region(std::move(call.inputs[1])) : std::move(call.inputs[1]);
  }
  if (call.node.As<ops::SelectInput>() != nullptr) return {Select(call)};
  if (call.node.As<ops::Assert>() != nullptr) {
    Require(call.Integer("Cond") != 0, "the assertion failed: input Cond \"{}\" is false",
            call.Name("Cond"));
    return {};
  }
  const bool is_gradient = call.node.def->forward != nullptr ||
                           call.node.As<ops::SumGradients>() != nullptr ||
                           call.node.As<ops::ZeroGradient>() != nullptr;
  return is_gradient ? RunGradient(call) : RunArrayOperator(call);
}

}  // namespace skiff
