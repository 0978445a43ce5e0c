// einsum, as a batch of matrix products between two rearrangements.

#include <algorithm>
#include <array>

#include "operators/common/strided_copy.h"
#include "operators/matmul/equation.h"
#include "operators/matmul/family.h"
#include "operators/matmul/matmul.h"

namespace skiff::ops {
namespace {

struct Einsum {
  std::string equation;
};

// An array by its stride along each label. A label that is repeated runs down a diagonal, and one
// that it is broadcast along is missing.
struct Labelled {
  Labelled(const Operand& array, std::string_view labels) : operand(array) {
    const Dims dense = RowMajorStrides(array.sizes());
    for (size_t i = 0; i < labels.size(); ++i) {
      if (!array.shape[i].Is(1)) strides[labels[i]] += dense[i];
    }
  }

  Operand operand;
  std::map<char, int64_t> strides;
};

template <bool kTuned>
class Contraction {
 public:
  Contraction(Emitter& emit, const Equation& equation) : emit_(emit), extents_(equation.extents) {}

  // out = Σ x × y, over the labels that `out` lacks.
  void Emit(const Labelled& x, const Labelled& y, const Labelled& out) const {
    std::string batch, rows, depth, columns;
    for (const auto& [label, extent] : extents_) {
      const bool in_x = x.strides.contains(label);
      const bool in_y = y.strides.contains(label);
      (!out.strides.contains(label) ? depth : (in_y ? (in_x ? batch : columns) : rows)) += label;
    }
    const int64_t count = Count(batch + rows + columns);
    // A diagonal leaves some elements unwritten, and an empty sum leaves all of them.
    if (count < out.operand.numel() || Count(depth) == 0) EmitZeros(emit_, out.operand);
    if (count == 0 || Count(depth) == 0) return;

    const MatMulBody body{BroadcastWalk(Dims{Count(batch)}, Dims{Count(batch)}),
                          Count(rows),
                          Count(depth),
                          Count(columns),
                          false,
                          false,
                          1};
    const MatMulOperands dense{Arranged(x, batch + rows + depth),
                               Arranged(y, batch + depth + columns),
                               emit_.Scratch(out.operand.dtype, {count})};
    if (!kTuned || !TryTunedMatMul(emit_, body, dense)) {
      emit_.Map(kFloats, count, body, dense.x, dense.y, Operand(), dense.out);
    }
    Copy(Inverse(Read(out, batch + rows + columns), dense.out.address), out.operand);
  }

 private:
  int64_t Count(const std::string& labels) const {
    Dim count = 1;
    for (const char label : labels) count = count * extents_.at(label);
    return count.value();
  }

  StridedCopy Read(const Labelled& array, const std::string& labels) const {
    Dims dims, strides;
    for (const char label : labels) {
      dims.push_back(extents_.at(label).value());
      strides.push_back(array.strides.contains(label) ? array.strides.at(label) : 0);
    }
    return Gather(array.operand.address, dims, strides);
  }

  Operand Arranged(const Labelled& array, const std::string& labels) const {
    Operand dense = emit_.Scratch(array.operand.dtype, {Count(labels)});
    Copy(Read(array, labels), dense);
    return dense;
  }

  void Copy(const StridedCopy& copy, const Operand& target) const {
    (kTuned ? EmitFastCopy : EmitCopy)(emit_, copy, target);
  }

  Emitter& emit_;
  const std::map<char, Dim>& extents_;
};

// Paddle gives the gradient operator XShape in place of Operands, in a slot of another name.
std::span<const Operand> OperandsOfGrad(const OpContext& ctx) {
  return ctx.InList(ctx.In("Operands") ? "Operands" : "x_shape");
}

Shape ResultShape(const Einsum& attrs, const OpContext& ctx, std::span<const Operand> operands) {
  Require(operands.size() == 1 || operands.size() == 2, "there are {} operands, expected 1 or 2",
          operands.size());
  const Equation equation(attrs.equation, operands);
  Shape shape;
  for (const char label : equation.output) shape.push_back(equation.extents.at(label));
  return shape.empty() ? ctx.ScalarShape() : shape;
}

void InferEinsumGrad(const Einsum& attrs, InferContext& ctx) {
  RequireShape(ctx.In("Out@GRAD"), ResultShape(attrs, ctx, OperandsOfGrad(ctx)));
  for (const Operand& operand : OperandsOfGrad(ctx)) ctx.Output("Operands@GRAD", operand);
}

void InferEinsum(const Einsum& attrs, InferContext& ctx) {
  const std::span<const Operand> operands = ctx.InList("Operands");
  ctx.Output("Out", {ctx.In("Operands").dtype, ResultShape(attrs, ctx, operands)});
  for (const Operand& operand : operands) {
    ctx.Output("InnerCache", {operand.dtype, {0}});
    ctx.Output("XShape", operand);
  }
}

// Both factors, of which the second may be a 1.
std::array<Labelled, 2> FactorsOf(Emitter& emit, const Equation& equation,
                                  std::span<const Operand> operands) {
  const Labelled first(operands[0], equation.inputs[0]);
  if (operands.size() == 2) return {first, {operands[1], equation.inputs[1]}};
  return {first, {emit.Constant(LoDTensor::From<double>({}, {1}).Cast(operands[0].dtype)), ""}};
}

template <bool kTuned>
void EmitEinsum(const Einsum& attrs, Emitter& emit) {
  const Equation equation(attrs.equation, emit.InList("Operands"));
  const auto [x, y] = FactorsOf(emit, equation, emit.InList("Operands"));
  Contraction<kTuned>(emit, equation).Emit(x, y, {emit.Out("Out"), equation.output});
  for (size_t i = 0; const Operand& record : emit.OutList("XShape")) {
    emit.View(record, emit.InList("Operands")[i++].address);
  }
}

template <bool kTuned>
void EmitEinsumGrad(const Einsum& attrs, Emitter& emit) {
  const Equation equation(attrs.equation, OperandsOfGrad(emit));
  const std::array<Labelled, 2> factors = FactorsOf(emit, equation, OperandsOfGrad(emit));
  const std::span<const Operand> gradients = emit.OutList("Operands@GRAD");
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (gradients[i].name == kNoVariable) continue;
    Contraction<kTuned>(emit, equation)
        .Emit({emit.In("Out@GRAD"), equation.output}, factors[1 - i],
              {gradients[i], equation.inputs[i]});
  }
}

// It is linear in each operand. `Linear` does not derive this, as they share a slot.
void EinsumGradBackward(const Einsum& attrs, Recipe& r) {
  const std::vector<Term> operands = r.InList(r.In("Operands") ? "Operands" : "x_shape");
  std::vector<Term> directions = r.InList("Operands@GRAD@GRAD");
  directions.resize(2);
  Term tangent;
  for (size_t i = 0; i < std::min<size_t>(operands.size(), 2); ++i) {
    const AttrDesc equation{"equation", i == 0 ? attrs.equation : SwapOperands(attrs.equation)};
    const Term other = operands.size() == 2 ? operands[1 - i] : Term();
    if (directions[i]) {
      tangent = tangent +
                r.Apply("einsum", {{"Operands", directions[i]}, {"Operands", other}}, {equation});
    }
    r.Output("Operands@GRAD", !directions[1 - i] ? Term()
                                                 : r.Apply("einsum_grad",
                                                           {{"Operands", operands[i]},
                                                            {"Operands", directions[1 - i]},
                                                            {"Out@GRAD", r.In("Out@GRAD")}},
                                                           {equation}));
  }
  r.Output("Out@GRAD@GRAD", tangent);
}

}  // namespace

void RegisterEinsum(OpRegistry& ops) {
  ops.Define<Einsum>("einsum", "numpy.einsum of one or two Operands.")
      .Types(kFloats)
      .In("Operands", {.optional = true, .list = true})
      .Out("Out")
      .Out("InnerCache", {.optional = true, .list = true})
      .Out("XShape", {.optional = true, .list = true})
      .Attr("equation", &Einsum::equation, kRequired)
      .Infer(InferEinsum)
      .Kernel(EmitEinsum<false>)
      .Fast(Always<EmitEinsum<true>>)
      .Gpu(Always<EmitEinsum<true>>)
      .Grad({.of = {"Operands"}, .reads = {"Operands"}})
      .In("x_shape", {.optional = true, .list = true})
      .Infer(InferEinsumGrad)
      .Kernel(EmitEinsumGrad<false>)
      .Fast(Always<EmitEinsumGrad<true>>)
      .Gpu(Always<EmitEinsumGrad<true>>)
      .Backward(EinsumGradBackward);
}

}  // namespace skiff::ops
