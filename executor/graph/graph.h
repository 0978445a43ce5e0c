// The compiler's form of a program: single assignment, with integer ids and decoded attributes.

#pragma once

#include <any>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

#include "skiff/op_def.h"
#include "skiff/tensor.h"

namespace skiff {

using ValueId = size_t;
inline constexpr ValueId kNoValue = ~ValueId{0};

struct Value {
  std::string name;  // of the variable; several values may share it
  // The type and shape that hold for any extents of the feeds. Null if even the rank is unknown.
  std::optional<TensorMeta> meta{};
  std::optional<LoDTensor> constant{};
  // If this is not empty, the constant is packed for its one reader, and this names the format.
  // `meta` still describes the original.
  std::string_view format{};
  // The constant's copy on a device, which all plans share.
  std::optional<LoDTensor> resident{};
  // A feed of a region that changes from one iteration of a loop to the next.
  bool varies = false;
  // An image that a pass has turned to NHWC.
  bool channels_last = false;
};

struct Graph;

struct Lowering {
  const AnyMethod* method;
  DType weight_type;  // before packing
};

struct Node {
  // Every slot starts empty.
  Node(const OpDef& definition, std::any attributes, size_t position);

  // The first value in a slot, or `kNoValue`.
  ValueId In(std::string_view slot) const;
  void SetIn(std::string_view slot, ValueId value);
  auto AllInputs() { return std::views::join(inputs); }
  auto AllInputs() const { return std::views::join(inputs); }
  auto AllOutputs() const { return std::views::join(outputs); }

  // The first output, which is the operator's main result. A node that `asserts` may have none.
  ValueId result() const { return *AllOutputs().begin(); }
  // Whether it has no other output, and reads only its first input slot.
  bool IsPlain() const;

  // Null unless the attribute struct is an `Attrs`, which is how passes recognise operators. A
  // gradient operator shares the struct of its forward operator, but `As` gives null for it.
  template <typename Attrs>
  Attrs* As() {
    return def->forward == nullptr ? std::any_cast<Attrs>(&attrs) : nullptr;
  }
  template <typename Attrs>
  const Attrs* As() const {
    return def->forward == nullptr ? std::any_cast<Attrs>(&attrs) : nullptr;
  }

  template <typename Attrs>
  Attrs* AsGradOf() {
    return def->forward != nullptr ? std::any_cast<Attrs>(&attrs) : nullptr;
  }
  template <typename Attrs>
  const Attrs* AsGradOf() const {
    return def->forward != nullptr ? std::any_cast<Attrs>(&attrs) : nullptr;
  }

  std::string Label() const;

  const OpDef* def;
  std::any attrs;
  std::vector<std::vector<ValueId>> inputs, outputs;  // by the position of the slot
  // What `Lower` chose for an operator that has a weight. If it is null, the planner chooses.
  std::optional<Lowering> lowering;
  size_t index;                           // of the program's operator that it comes from
  const OpDef* written_out_of = nullptr;  // that operator, if this node is of another type

  // The block of a loop or a branch. The first input slot is then what the node tests, and the
  // second has a value for each of the region's feeds. The node's outputs are the region's, and the
  // first feeds are those same variables before the node runs, when they may have no value yet. A
  // loop's first output is its condition.
  std::shared_ptr<const Graph> region;
  // It is an assert, or its region holds one, so it runs even if nothing reads its outputs.
  bool asserts = false;
};

struct Graph {
  ValueId Add(Value value);
  ValueId AddConstant(std::string name, LoDTensor tensor);

  // Null unless the value is a constant, and not packed.
  const LoDTensor* ConstantOf(ValueId id) const;
  // Null if unknown.
  std::optional<int> RankOf(ValueId id) const;

  // How often each value is read, by a node or as an output.
  std::vector<int> CountUses() const;

  // Whether each value follows from the elements of one that `varies`.
  std::vector<bool> FindVarying() const;

  std::vector<Value> values;
  std::vector<Node> nodes;       // in execution order
  std::vector<ValueId> feeds;    // given by the caller of each run
  std::vector<ValueId> weights;  // read from a scope in each run, until they are bound as constants
  std::vector<ValueId> outputs;
  int64_t paddle_version = 0;
  bool is_region = false;  // and so may never run
};

}  // namespace skiff
