#include <bit>

#include "operators/common/terms.h"
#include "operators/loss/family.h"

namespace skiff::ops {
namespace {

struct HierarchicalSigmoid {
  int64_t classes;

  // The longest path in the default tree.
  int64_t Depth() const { return 64 - std::countl_zero(static_cast<uint64_t>(classes - 1)); }
};

// For each row, the nodes on the way to its class and the branch taken at each. After the end of a
// path, the nodes are negative.
struct Paths {
  Term nodes, branches;
};

Term Integers(Recipe& r, int64_t start, int64_t end) {
  const auto number = [&](int64_t value) {
    return r.Apply("fill_constant", {},
                   {{"shape", Dims{1}},
                    {"dtype", static_cast<int32_t>(DType::kInt64)},
                    {"value", static_cast<double>(value)}});
  };
  return r.Apply("range", {{"Start", number(start)}, {"End", number(end)}, {"Step", number(1)}});
}

// The default tree is a binary heap. Counted from 1, class c is leaf c + num_classes, and the
// parent of node n is n / 2. The leaves are looked up, so that the labels are checked.
Paths PathsInHeap(const HierarchicalSigmoid& attrs, Recipe& r) {
  const Term leaves = r.Apply("gather", {{"X", Integers(r, attrs.classes, 2 * attrs.classes)},
                                         {"Index", WithoutWrapping(Flattened(r.In("Label")))}});
  const auto shifted = [&](int64_t first) {
    return r.Apply("bitwise_right_shift", {{"x", leaves.Then("unsqueeze2", {{"axes", Dims{1}}})},
                                           {"y", Integers(r, first, first + attrs.Depth())}});
  };
  const Term children = shifted(0);
  const Term parents = shifted(1);
  return {parents - Filled(parents, 1), children - parents - parents};
}

void InferHierarchicalSigmoid(const HierarchicalSigmoid& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  const Operand& table = ctx.In("PathTable");
  ctx.Output("Out", {x.dtype, {x.dim(0), 1}});
  ctx.Output("PreOut", {x.dtype, {x.dim(0), table ? table.dim(1) : attrs.Depth()}});
  ctx.Output("W_Out", ctx.In("W"));
}

void HierarchicalSigmoidRecipe(const HierarchicalSigmoid& attrs, Recipe& r) {
  const Term table = r.In("PathTable");
  Require(table || attrs.classes >= 2, "num_classes is {}, expected at least 2", attrs.classes);
  const auto [nodes, branches] =
      table ? Paths{table, RequireLike(r.In("PathCode"), table)} : PathsInHeap(attrs, r);
  const Term ended = Combine("less_than", nodes, Filled(nodes, 0));
  const Term is_on_path =
      CastTo(ended, DType::kInt64).Then("cumsum", {{"axis", 1}}).Then("logical_not");
  const Term rows = Select(is_on_path, nodes, Filled(nodes, 0));
  const auto look_up = [&](const Term& values) {
    return r.Apply("lookup_table_v2", {{"W", values}, {"Ids", rows}});
  };
  const auto sum_of_last = [](const Term& x) { return x.Then("reduce_sum", {{"dim", Dims{-1}}}); };

  Term logits = sum_of_last(look_up(r.In("W")) * r.In("X").Then("unsqueeze2", {{"axes", Dims{1}}}));
  if (const Term bias = r.In("Bias"))
    logits = logits + sum_of_last(look_up(bias.Then("reshape2", {{"shape", Dims{-1, 1}}})));
  constexpr float kLimit = 40;
  logits = Select(is_on_path, logits, Filled(logits, 0))
               .Then("clip", {{"min", -kLimit}, {"max", kLimit}});
  const Term soft = logits.Then("softplus", {{"threshold", kLimit}});
  const Term taken = Select(CastTo(branches, DType::kBool), logits, Filled(logits, 0));
  r.Output("Out", SumAlong(soft - taken, 1));
  r.Output("PreOut", soft);
  r.Output("W_Out", r.In("W").Then("assign"));
}

}  // namespace

void RegisterHierarchicalSigmoid(OpRegistry& ops) {
  constexpr SlotOptions kPath{.rank = 2, .types = kIndices, .optional = true};
  auto op = ops.Define<HierarchicalSigmoid>(
      "hierarchical_sigmoid",
      "The sum of the logistic losses of W[node] · X + Bias[node] on the path to Label in a binary "
      "heap, or along PathTable and PathCode. As in Paddle, each step that a path is shorter than "
      "the longest adds log 2.");
  op.Types(kFloats)
      .In("X", {.rank = 2})
      .In("W", {.rank = 2})
      .In("Label", {.types = kIndices})
      .In("PathTable", kPath)
      .In("PathCode", kPath)
      .In("Bias", kOptional)
      .Out("Out")
      .Out("PreOut", kOptional)
      .Out("W_Out", kOptional)
      .Attr("num_classes", &HierarchicalSigmoid::classes, 2, Between(-1, INT32_MAX))
      .Neutral("remote_prefetch", false)
      .Infer(InferHierarchicalSigmoid)
      .Recipe(HierarchicalSigmoidRecipe);
  // These say how the gradient of W is stored, and where a parameter server would keep it.
  for (const char* name : {"is_sparse", "epmap", "height_sections", "table_names", "trainer_id"})
    op.Ignore(name);
}

}  // namespace skiff::ops
