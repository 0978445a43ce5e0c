#include "operators/grid/derivative.h"

#include <utility>
#include <vector>

#include "framework/check.h"
#include "operators/common/axes.h"
#include "operators/common/strided_copy.h"

namespace skiff::ops {
namespace {

// The arguments of Φ, besides the coordinates.
struct Form {
  Term x, cotangent;
  std::vector<Term> directions;
};

Term GradientOf(const SamplingSlots& slots, const Form& form, std::string_view output, Recipe& r) {
  // The absent direction stops an empty list from being filled with the operator's own directions.
  std::vector<Recipe::Argument> inputs = {
      {"X", form.x}, {slots.cotangent, form.cotangent}, {"Directions", {}}};
  for (const Term& direction : form.directions) inputs.push_back({"Directions", direction});
  return r.Reapply(slots.derivative, std::move(inputs), output);
}

}  // namespace

void InferDerivative(const SamplingSlots& slots, const TensorMeta& output, InferContext& ctx) {
  const Operand& coordinates = ctx.In(slots.coordinates);
  const std::span<const Operand> directions = ctx.InList("Directions");
  RequireShape(ctx.In(slots.cotangent), output.shape);
  for (const Operand& direction : directions) RequireShape(direction, coordinates.shape);
  if (directions.size() > slots.max_order) {
    Fail(ErrorKind::kUnsupported, "{} has no derivative of order {}", coordinates,
         directions.size());
  }
  ctx.Output("Tangent", output);
  ctx.Output("X@GRAD", ctx.In("X"));
  ctx.Output(GradName(slots.coordinates), coordinates);
}

Operand EmitDirections(Emitter& emit) {
  const std::span<const Operand> directions = emit.InList("Directions");
  if (directions.size() < 2) return emit.In("Directions");
  const int64_t size = directions.front().numel();
  Operand all = emit.Scratch(directions.front().dtype, {std::ssize(directions), size});
  for (int64_t i = 0; const Operand& direction : directions) {
    EmitCopy(emit, Gather(direction.address, {size}, {1}), Advance(all, size * i++));
  }
  return all;
}

// Φ is linear in c and in X, so an output times its own cotangent u is Φ with u in place of that
// argument. For the coordinates, it is Φ with u as one more direction.
void DifferentiateSampling(const SamplingSlots& slots, Recipe& r) {
  const std::string d_coordinates = GradName(slots.coordinates);
  const Form own{r.In("X"), r.In(slots.cotangent), r.InList("Directions")};
  Form sums{{}, {}, std::vector<Term>(own.directions.size())};
  Term to_coordinates;
  bool exists = true;

  const auto add = [&](const Form& form, bool has_own_x, bool has_own_cotangent) {
    if (has_own_x) sums.x = sums.x + GradientOf(slots, form, "X@GRAD", r);
    if (has_own_cotangent) sums.cotangent = sums.cotangent + GradientOf(slots, form, "Tangent", r);
    to_coordinates = to_coordinates + GradientOf(slots, form, d_coordinates, r);
    exists &= form.directions.size() < slots.max_order;
    for (int64_t i = 0; Term & sum : sums.directions) {
      Form others = form;
      others.directions.erase(others.directions.begin() + i++);
      sum = sum + GradientOf(slots, others, d_coordinates, r);
    }
  };
  if (const Term u = r.In("Tangent@GRAD")) add({own.x, u, own.directions}, true, false);
  if (const Term u = r.In("X@GRAD@GRAD")) add({u, own.cotangent, own.directions}, false, true);
  if (const Term u = r.In(GradName(d_coordinates))) {
    Form further = own;
    further.directions.push_back(u);
    add(further, true, true);
  }

  r.Output("X@GRAD", sums.x);
  r.Output(GradName(slots.cotangent), sums.cotangent);
  for (const Term& sum : sums.directions) r.Output("Directions@GRAD", sum);
  if (exists) r.Output(d_coordinates, to_coordinates);
}

}  // namespace skiff::ops
