// The schemas of the control-flow and tensor-array operators, which executor/run/control/ executes.
// Only a builder uses their shape rules. It gives an array the shape of its items.

#include "operators/control/control.h"

#include "framework/schema.h"
#include "operators/common/axes.h"
#include "operators/control/family.h"

namespace skiff::ops {
namespace {

constexpr SlotOptions kAnyNumber{.optional = true, .list = true};
// The slots in which Paddle keeps a block's local variables.
constexpr SlotOptions kScopes{.optional = true, .use = Use::kNone};

constexpr SlotOptions kInt64{.types = Types<int64_t>{}};

void InferSelectInput(const SelectInput& /*attrs*/, InferContext& ctx) {
  std::optional<TensorMeta> meta = ctx.InList("X").front();
  for (const Operand& x : ctx.InList("X")) meta = CommonMeta(meta, x);
  if (meta) ctx.Output("Out", *meta);
}

void InferArrayToTensor(const ArrayToTensor& attrs, InferContext& ctx) {
  const Operand& item = ctx.In("X");
  Shape shape = item.shape;
  const int axis = NormalizeAxis("axis", attrs.axis, item.rank() + (attrs.use_stack ? 1 : 0));
  if (attrs.use_stack) shape.insert(shape.begin() + axis, 1);
  shape[static_cast<size_t>(axis)] = Dim();
  ctx.Output("Out", {item.dtype, shape});
}

void RegisterBranchesAndLoops(OpRegistry& ops) {
  ops.Define<While>("while",
                    "Runs the block sub_block while Condition, which that block assigns, is true. "
                    "The block names outer variables directly.")
      .In("Condition", {.types = Types<bool>{}})
      .In("X", kAnyNumber)
      .Out("Out", kAnyNumber)
      .Out("StepScopes", kScopes)
      .Ignore("sub_block")
      .Ignore("skip_eager_deletion_vars")
      .Control();

  for (const char* type : {"conditional_block", "conditional_block_infer"}) {
    ops.Define<ConditionalBlock>(
           type,
           "Runs the block sub_block if Cond is true, and otherwise leaves its variables as they "
           "were. Without is_scalar_condition, it runs unless a tensor of Input is empty.")
        .In("Cond", {.list = true})
        .In("Input", kAnyNumber)
        .Out("Out", kAnyNumber)
        .Out("Scope", kScopes)
        .Attr("is_scalar_condition", &ConditionalBlock::is_scalar_condition, false)
        .Ignore("sub_block")
        .Ignore("skip_eager_deletion_vars")
        .Control();
  }

  ops.Define<SelectInput>("select_input", "X[Mask]. The other variables of X may have no value.")
      .In("X", {.types = kAllTypes, .list = true})
      .In("Mask", {.types = kIndices})
      .Out("Out")
      .Infer(InferSelectInput)
      .Control()
      .Grad({.of = {"X"}, .reads = {"X", "Mask"}});

  // The schema omits sub_block. The slots already name everything that the operator reads and
  // writes, and the block's variables only share their names with outer ones. See
  // framework/recurrent_loop.h.
  ops.Define("recurrent",
             "Runs the block sub_block for each item along the first axis of the inputs, last "
             "first with reverse, and stacks the outputs. The variables that ex_states names start "
             "as initial_states, and then take the values of those that states names.")
      .In("inputs", {.list = true})
      .In("initial_states", kAnyNumber)
      .In("parameters", kAnyNumber)
      .Out("outputs", kAnyNumber)
      .Out("step_scopes", kScopes)
      .Ignore("has_states")
      .Ignore("is_train")
      .Ignore("skip_eager_deletion_vars")
      .Control();

  auto print = ops.Define("print", "In itself. Nothing is printed.")
                   .In("In")
                   .Out("Out")
                   .Infer([](const NoAttrs& /*attrs*/, InferContext& ctx) {
                     ctx.Output("Out", ctx.In("In"));
                   })
                   .Recipe([](const NoAttrs& /*attrs*/, Recipe& r) {
                     r.Output("Out", r.In("In").Then("assign"));
                   });
  for (const char* attr : {"first_n", "is_forward", "message", "print_phase", "print_tensor_layout",
                           "print_tensor_lod", "print_tensor_name", "print_tensor_shape",
                           "print_tensor_type", "summarize"}) {
    print.Ignore(attr);
  }

  ops.Define<Assert>("assert", "Fails the run unless Cond, which has one element, is true.")
      .In("Cond")
      .In("Data", {.optional = true, .list = true, .use = Use::kNone})
      .Ignore("summarize")
      .Control();
}

// A rank table is an int64 matrix, with the index and the length of a sequence in each row. Its LoD
// is that of the levels above those sequences.
void RegisterSteps(OpRegistry& ops) {
  using enum Regrouping::Kind;
  const auto define = [&](const char* type, Regrouping::Kind kind, const char* summary) {
    return ops.Define<Regrouping>(type, summary, {kind}).Control();
  };
  const auto with_table = [&](const char* type, Regrouping::Kind kind, const char* summary) {
    return define(type, kind, summary).In("X").In("RankTable", kInt64).Out("Out");
  };
  const GradSlots by_table{.of = {"X"}, .reads = {"X", "RankTable"}};
  const Range levels = Between(0, 64);
  define("lod_rank_table", kRankTable,
         "The index and the length of each sequence at a level of X's LoD, longest first.")
      .In("X")
      .Out("Out", kInt64)
      .Attr("level", &Regrouping::level, 0, levels);
  define("max_sequence_len", kLongest, "The first length in RankTable, as int64[1].")
      .In("RankTable", kInt64)
      .Out("Out", kInt64);
  with_table("lod_tensor_to_array", kToSteps,
             "An array whose item t has step t of each sequence that has one, in RankTable's "
             "order.")
      .Grad(by_table);
  with_table("array_to_lod_tensor", kFromSteps, "The inverse of lod_tensor_to_array.")
      .Grad(by_table);
  with_table("shrink_rnn_memory", kShrink,
             "The first rows or sequences of X, one for each length in RankTable above I.")
      .In("I", {.types = kIndices})
      .Grad({.of = {"X"}, .reads = {"X", "RankTable", "I"}});
  with_table("reorder_lod_tensor_by_rank", kReorder,
             "The rows or sequences of X in RankTable's order.")
      .Grad(by_table);

  define("split_lod_tensor", kSplit, "The rows or sequences of X where Mask holds, and the others.")
      .In("X")
      .In("Mask", {.types = Types<bool>{}})
      .Out("OutTrue")
      .Out("OutFalse")
      .Attr("level", &Regrouping::level, 0, levels)
      .Grad({.of = {"X"}, .reads = {"X", "Mask"}, .from = {"OutTrue", "OutFalse"}});
  for (const char* type : {"merge_lod_tensor", "merge_lod_tensor_infer"}) {
    define(type, kMerge,
           "The inverse of split_lod_tensor. X gives the levels of the LoD above level. An input "
           "that Mask never chooses may have no value.")
        .In("X", {.use = Use::kShape})
        .In("Mask", {.types = Types<bool>{}})
        .In("InTrue")
        .In("InFalse")
        .Out("Out")
        .Attr("level", &Regrouping::level, 0, levels)
        .Grad({.of = {"InTrue", "InFalse"}, .reads = {"X", "Mask", "InTrue", "InFalse"}});
  }
}

void RegisterTensorArrays(OpRegistry& ops) {
  ops.Define<WriteToArray>("write_to_array",
                           "Sets item I of the array Out to X, growing it to fit.")
      .In("X")
      .In("I", {.types = kIndices})
      .In("Array", {.optional = true, .internal = true})
      .Out("Out")
      .Control()
      .Grad({.of = {"X", "Array"}, .reads = {"X", "I"}});
  ops.Define<ReadFromArray>("read_from_array", "Item I of the array X.")
      .In("X")
      .In("I", {.types = kIndices})
      .Out("Out")
      .Infer(
          [](const ReadFromArray& /*attrs*/, InferContext& ctx) { ctx.Output("Out", ctx.In("X")); })
      .Control()
      .Grad({.of = {"X"}, .reads = {"I"}})
      .In("Sum");  // the gradient that other readers of the array have given it
  ops.Define<ArrayLength>("lod_array_length", "The number of items in the array X, as int64[1].")
      .In("X")
      .Out("Out", kInt64)
      .Infer([](const ArrayLength& /*attrs*/, InferContext& ctx) {
        ctx.Output("Out", {DType::kInt64, {1}});
      })
      .Control();

  for (const bool dense : {false, true}) {
    ops.Define<SliceArray>(
           dense ? "slice_array_dense" : "slice_array",
           dense ? "The item at starts of the array Input. A slice from an array to a tensor is "
                   "this."
                 : "The items [starts, ends) of the array Input. A slice between arrays is this.",
           {dense, {}, {}})
        .In("Input")
        .In("StartsTensor", kIntsTensor)
        .In("EndsTensor", kIntsTensor)
        .In("StartsTensorList", kIntsList)
        .In("EndsTensorList", kIntsList)
        .Out("Out")
        .Attr("starts", &SliceArray::starts, {})
        .Attr("ends", &SliceArray::ends, {})
        .Ignore("axes")
        .Ignore("decrease_axis")
        .Ignore("infer_flags")
        .Control()
        .Grad({.of = {"Input"}, .reads = {"Input"}});
  }

  ops.Define<ArrayToTensor>("tensor_array_to_tensor",
                            "Concatenates the items of the array X along axis, or stacks them. "
                            "OutIndex has each item's extent along that axis.")
      .In("X")
      .Out("Out")
      .Out("OutIndex", {.types = Types<int32_t>{}, .optional = true})
      .Attr("axis", &ArrayToTensor::axis, 0)
      .Attr("use_stack", &ArrayToTensor::use_stack, false)
      .Infer(InferArrayToTensor)
      .Control()
      .Grad({.of = {"X"}, .reads = {"X"}});
}

}  // namespace

void RegisterControlFlow(OpRegistry& ops) {
  RegisterBranchesAndLoops(ops);
  RegisterSteps(ops);
  RegisterTensorArrays(ops);
}

}  // namespace skiff::ops
