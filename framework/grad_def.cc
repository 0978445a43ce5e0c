// Derives the definition of `<op>_grad` from that of its forward operator.

#include <algorithm>
#include <utility>

#include "framework/check.h"
#include "framework/schema.h"
#include "skiff/op_registry.h"

namespace skiff {
namespace {

bool Has(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::count(names, name) > 0;
}

// A slot of the forward operator, as an input of the gradient operator.
SlotDef AsGradInput(SlotDef slot, const GradSlots& slots) {
  if (Has(slots.shapes, slot.name)) {
    slot.use = Use::kShape;
  } else if (!Has(slots.reads, slot.name) && slot.use != Use::kValues) {
    slot.use = Use::kNone;
    slot.optional = true;
  }
  slot.optional |= slot.state;
  return slot;
}

SlotDef GradientOf(const SlotDef& slot, bool optional) {
  return {{.rank = slot.rank, .types = slot.types, .optional = optional, .list = slot.list},
          GradName(slot.name)};
}

// Applies the forward operator's shape rule, and checks the gradient operator's inputs against its
// results.
void CheckAgainstForward(const OpDef& forward, const std::any& attrs, const InferContext& ctx) {
  Operands inputs;
  for (const SlotDef& slot : forward.inputs) {
    const std::span<const Operand> operands = ctx.InList(slot.name);
    inputs.emplace_back(operands.begin(), operands.end());
  }
  const OutputMetas outputs = InferOutputs(forward, attrs, inputs, ctx.paddle_version());
  for (size_t slot = 0; slot < outputs.size(); ++slot) {
    const std::string& name = forward.outputs[slot].name;
    for (const SlotDef& given : forward.grad->inputs) {
      if (given.name != name && given.name != GradName(name)) continue;
      size_t position = 0;
      for (const Operand& operand : ctx.InList(given.name)) {
        const std::optional<TensorMeta> meta = MetaAt(outputs[slot], position++);
        if (!meta || MayBeEqual(operand.shape, meta->shape)) continue;
        Fail(ErrorKind::kValue, "{} has the shape {}, expected {}", operand, operand.shape,
             meta->shape);
      }
    }
  }
}

// With the cotangents u of the gradients, u · grad(dOut) is dOut · (the forward operator's tangent
// along u). That is linear in dOut and in each factor, which gives all that follows.
class LinearBackward {
 public:
  LinearBackward(const OpDef& grad, std::vector<std::string> factors)
      : grad_(&grad), factors_(std::move(factors)) {
    for (const SlotDef& slot : grad.forward->inputs) {
      if (!HasGradient(*grad.forward, slot.name) || Has(factors_, slot.name)) continue;
      addends_.push_back(&slot);
    }
  }

  void operator()(const std::any& /*attrs*/, Recipe& r) const {
    const OpDef& forward = *grad_->forward;
    Term tangent = AlongAddends(r);
    for (const std::string& factor : factors_) {
      std::vector<Recipe::Argument> inputs = {{factor, Direction(r, factor)}};
      if (!inputs.front().term) continue;
      for (const SlotDef* addend : addends_) inputs.push_back({addend->name, {}});
      tangent = tangent + r.Reapply(forward.type, inputs);
    }
    r.Output(GradName(GradName(forward.outputs.front().name)), tangent);

    for (const std::string& factor : factors_) {
      Term sum;
      for (const std::string& other : factors_) {
        if (other == factor || !Direction(r, other)) continue;
        sum = sum + r.Reapply(grad_->type, {{other, Direction(r, other)}}, GradName(factor));
      }
      r.Output(GradName(factor), sum);
    }
  }

 private:
  static Term Direction(Recipe& r, const std::string& slot) {
    return r.In(GradName(GradName(slot)));
  }

  Term AlongAddends(Recipe& r) const {
    std::vector<Recipe::Argument> inputs;
    bool moves = false;
    for (const SlotDef* addend : addends_) {
      const std::vector<Term> values = r.InList(addend->name);
      std::vector<Term> directions = r.InList(GradName(GradName(addend->name)));
      Require(values.empty() || directions.size() <= values.size(), "{} has more variables than {}",
              GradName(addend->name), addend->name);
      directions.resize(std::max(directions.size(), values.size()));
      for (size_t i = 0; i < directions.size(); ++i) {
        moves |= static_cast<bool>(directions[i]);
        const Term value = values.empty() ? Term() : values[i];
        inputs.push_back({addend->name, directions[i] ? directions[i] : FullLike(value, 0)});
      }
    }
    if (!moves) return {};
    if (!factors_.empty()) inputs.push_back({factors_[0], FullLike(r.In(factors_[0]), 0)});
    return r.Reapply(grad_->forward->type, inputs);
  }

  const OpDef* grad_;
  std::vector<std::string> factors_;
  std::vector<const SlotDef*> addends_;
};

}  // namespace

OpDef& OpRegistry::AddGrad(OpDef& forward, const GradSlots& slots) {
  OpDef& grad = Add(forward.type + "_grad", Format("The gradient of {}.", forward.type),
                    forward.default_attrs);
  forward.grad = &grad;
  grad.forward = &forward;
  grad.control = forward.control;
  grad.types = forward.types;
  grad.attrs = forward.attrs;
  grad.ignored_attrs = forward.ignored_attrs;
  grad.neutral_attrs = forward.neutral_attrs;
  grad.channels_last = forward.channels_last;
  grad.channels_last_unless = forward.channels_last_unless;

  // The forward inputs keep their positions, which `AttrDef::variable_slot` counts in.
  bool has_all_inputs = true;
  for (const SlotDef& slot : forward.inputs) {
    grad.inputs.push_back(AsGradInput(slot, slots));
    has_all_inputs &= slot.optional || grad.inputs.back().use != Use::kNone;
  }
  for (const SlotDef& slot : forward.outputs) {
    grad.inputs.push_back(AsGradInput(slot, slots));
    if (Has(slots.reads, slot.name) && !forward.writes) grad.inputs.back().optional = false;
  }
  if (slots.from.empty()) grad.inputs.push_back(GradientOf(forward.outputs.at(0), false));
  for (const std::string& name : slots.from) {
    grad.inputs.push_back(
        GradientOf(forward.outputs[forward.OutputIndex(name)], slots.from.size() > 1));
  }
  for (const std::string& name : slots.of) {
    grad.outputs.push_back(GradientOf(forward.inputs[forward.InputIndex(name)], true));
  }

  if (!has_all_inputs || forward.control) return grad;
  grad.infer = [&forward, of = slots.of](const std::any& attrs, InferContext& ctx) {
    CheckAgainstForward(forward, attrs, ctx);
    for (const std::string& name : of) {
      for (const Operand& input : ctx.InList(name)) ctx.Output(GradName(name), input);
    }
  };
  return grad;
}

void internal::DeriveLinearBackward(OpDef& grad, std::vector<std::string> factors) {
  Require(grad.forward != nullptr, "{} is not a gradient operator", grad.type);
  grad.backward = LinearBackward(grad, std::move(factors));
}

}  // namespace skiff
