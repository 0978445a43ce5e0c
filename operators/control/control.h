// The attribute structs of the control-flow operators. The executor recognises the operators by
// them.

#pragma once

#include "skiff/shape.h"

namespace skiff::ops {

struct While {};
struct ConditionalBlock {
  bool is_scalar_condition;
};
struct SelectInput {};
struct Assert {};

struct WriteToArray {};
struct ReadFromArray {};
struct ArrayLength {};
struct SliceArray {
  bool dense;  // takes one tensor, and not a shorter array
  Dims starts, ends;
};
struct ArrayToTensor {
  int64_t axis;
  bool use_stack;
};

// The operators with which skiff differentiates loops and branches.
struct PushFrame {};
struct PopFrame {};
struct SumGradients {};
struct ZeroGradient {};

// The operators of DynamicRNN and IfElse, which regroup rows or sequences.
struct Regrouping {
  enum class Kind : uint8_t {
    kRankTable,
    kLongest,
    kToSteps,
    kFromSteps,
    kShrink,
    kReorder,
    kSplit,
    kMerge,
  };

  Kind kind;
  int64_t level = 0;
};

}  // namespace skiff::ops
