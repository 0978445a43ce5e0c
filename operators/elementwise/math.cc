// Functions of one element that no product absorbs: square, sqrt, exp, log, tanh, cos and the like.

#include <utility>

#include "operators/elementwise/unary.h"

namespace skiff::ops {
namespace {

// Defines an operator, and starts its gradient, which reads X or Out as Paddle's does.
template <typename Function>
OpDefiner<Function> DefineMath(OpRegistry& ops, std::string type, std::string summary,
                               std::string reads) {
  return DefineUnary<Function>(ops, std::move(type), std::move(summary))
      .Grad({.of = {"X"}, .reads = {std::move(reads)}});
}

void Chain(Recipe& r, const Term& slope) { r.Output("X@GRAD", r.In("Out@GRAD") * slope); }

void AbsGrad(const Abs& /*attrs*/, Recipe& r) {
  const Term d = r.In("Out@GRAD");
  r.Output("X@GRAD", WherePositive(r, r.In("X"), d) - WherePositive(r, -r.In("X"), d));
}

void PowGrad(const Pow& attrs, Recipe& r) {
  const Term x = r.In("X");
  Chain(r, attrs.factor == 0 ? FullLike(x, 0)
                             : x.Then("pow", {{"factor", attrs.factor - 1}}) * attrs.factor);
}

}  // namespace

void RegisterMath(OpRegistry& ops) {
  DefineMath<Square>(ops, "square", "X².", "X").Recipe([](const Square&, Recipe& r) {
    Chain(r, r.In("X") * 2);
  });
  DefineMath<Sqrt>(ops, "sqrt", "√X.", "Out").Recipe([](const Sqrt&, Recipe& r) {
    r.Output("X@GRAD", r.In("Out@GRAD") / (r.In("Out") * 2));
  });
  DefineMath<Rsqrt>(ops, "rsqrt", "1 / √X.", "Out").Recipe([](const Rsqrt&, Recipe& r) {
    Chain(r, r.In("Out") * r.In("Out") * r.In("Out") * -0.5f);
  });
  DefineMath<Exp>(ops, "exp", "e to the power X.", "Out").Recipe([](const Exp&, Recipe& r) {
    Chain(r, r.In("Out"));
  });
  DefineMath<Logarithm>(ops, "log", "The natural logarithm of X.", "X")
      .Recipe(
          [](const Logarithm&, Recipe& r) { r.Output("X@GRAD", r.In("Out@GRAD") / r.In("X")); });
  DefineMath<Tanh>(ops, "tanh", "The hyperbolic tangent of X.", "Out")
      .Recipe([](const Tanh&, Recipe& r) { Chain(r, 1 - r.In("Out") * r.In("Out")); });
  DefineMath<Sin>(ops, "sin", "The sine of X.", "X").Recipe([](const Sin&, Recipe& r) {
    Chain(r, r.In("X").Then("cos"));
  });
  DefineMath<Cos>(ops, "cos", "The cosine of X.", "X").Recipe([](const Cos&, Recipe& r) {
    Chain(r, -r.In("X").Then("sin"));
  });
  DefineMath<Abs>(ops, "abs", "|X|.", "X").Recipe(AbsGrad);
  DefineUnary<Floor>(ops, "floor", "X, rounded down.")
      .Grad({.of = {"X"}})
      .Recipe([](const Floor&, Recipe& r) { r.Output("X@GRAD", FullLike(r.In("Out@GRAD"), 0)); });
  DefineUnary<Pow>(ops, "pow", "X to the power factor.")
      .Attr("factor", &Pow::factor, 1)
      .Grad({.of = {"X"}, .reads = {"X"}})
      .Recipe(PowGrad);
}

}  // namespace skiff::ops
