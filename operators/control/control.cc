// The schemas of control flow and tensor arrays. What they do is in executor/control/.

#include "operators/control/control.h"

#include "operators/families.h"

namespace skiff::ops {
namespace {

constexpr SlotOptions kAnyNumber{.optional = true, .list = true};
// Paddle keeps the block's own variables in these.
constexpr SlotOptions kScopes{.optional = true, .use = Use::kNone};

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
      .In("X", {.list = true})
      .In("Mask", {.types = kIndices})
      .Out("Out")
      .Control();
}

void RegisterTensorArrays(OpRegistry& ops) {
  ops.Define<WriteToArray>("write_to_array",
                           "Sets item I of the array Out to X, growing it to fit.")
      .In("X")
      .In("I", {.types = kIndices})
      .In("Array", {.optional = true, .internal = true})
      .Out("Out")
      .Control();
  ops.Define<ReadFromArray>("read_from_array", "Item I of the array X.")
      .In("X")
      .In("I", {.types = kIndices})
      .Out("Out")
      .Control();
  ops.Define<ArrayLength>("lod_array_length", "The number of items in the array X, as int64[1].")
      .In("X")
      .Out("Out")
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
        .Control();
  }

  ops.Define<ArrayToTensor>("tensor_array_to_tensor",
                            "Concatenates the items of the array X along axis, or stacks them. "
                            "OutIndex has each item's extent along that axis.")
      .In("X")
      .Out("Out")
      .Out("OutIndex", {.types = Types<int32_t>{}, .optional = true})
      .Attr("axis", &ArrayToTensor::axis, 0)
      .Attr("use_stack", &ArrayToTensor::use_stack, false)
      .Control();
}

}  // namespace

void RegisterControlFlow(OpRegistry& ops) {
  RegisterBranchesAndLoops(ops);
  RegisterTensorArrays(ops);
}

}  // namespace skiff::ops
