// A program as data. The structs mirror Paddle's wire format.
//
// Each has a member `extra`: the encoded fields that skiff does not interpret, carried along so
// that a loaded program is saved without loss. Leave it alone, or empty.

#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "skiff/attribute.h"
#include "skiff/dtype.h"
#include "skiff/shape.h"

#pragma GCC visibility push(default)
namespace skiff {

// In a slot that takes a list, this holds the place of an output that nobody wants.
inline constexpr std::string_view kNoVariable = "@EMPTY@";

// Paddle's name for the gradient of a variable or a slot.
inline std::string GradName(std::string_view name) { return std::string(name) + "@GRAD"; }

// One named input or output of an operator. With no variables it is the same as absent.
struct SlotDesc {
  std::string name;
  std::vector<std::string> vars;
  std::string extra{};
};

struct AttrDesc {
  std::string name;
  Attribute value;
  std::string extra{};
};

struct OpDesc {
  std::string type;
  std::vector<SlotDesc> inputs{};
  std::vector<SlotDesc> outputs{};
  std::vector<AttrDesc> attrs{};
  std::string extra{};

  // The variables in a slot; none if it is absent.
  std::span<const std::string> Input(std::string_view slot) const;
  std::span<const std::string> Output(std::string_view slot) const;
  // Null if absent.
  const Attribute* FindAttr(std::string_view name) const;

  // Each replaces what is there under that name, or adds it.
  void SetOutput(const std::string& slot, std::vector<std::string> vars);
  void SetAttr(const std::string& name, Attribute value);

  // The variables in its inputs, and those that its attributes name.
  std::vector<std::string_view> Reads() const;

  // Feed and fetch operators compute nothing: they mark a program's inputs and outputs.
  bool IsFeedOrFetch() const { return type == "feed" || type == "fetch"; }
};

// Numbered as in Paddle's files, whose other kinds may appear too.
enum class VarKind : uint8_t {
  kLoDTensor = 7,
  kFeedHolder = 9,
  kFetchHolder = 10,
  kStepScopes = 11,
  kTensorArray = 13,
};

struct VarDesc {
  std::string name;
  VarKind kind = VarKind::kLoDTensor;
  DType dtype = DType::kFloat32;
  // Of an input, only the rank binds; with no dims, it takes any rank.
  Dims dims{};
  int lod_level = 0;
  bool persistable = false;
  bool stop_gradient = false;
  std::string extra{};
};

struct BlockDesc {
  int parent = -1;
  std::vector<VarDesc> vars{};
  std::vector<OpDesc> ops{};  // in execution order
  std::string extra{};

  // Null if absent. Takes time linear in the number of variables.
  const VarDesc* FindVar(std::string_view name) const;
};

struct ProgramDesc {
  std::vector<BlockDesc> blocks = std::vector<BlockDesc>(1);  // the first is the global block
  // Of the Paddle that wrote it: 2'005'001 is 2.5.1, and 0 is unknown.
  int64_t version = 0;
  std::string extra{};
};

// A `ProgramDesc` that knows when it changes, so that executors can keep what they compiled. It is
// a value; any number of threads may read a program that none edits.
class Program {
 public:
  Program();
  // Throws if there is no block.
  explicit Program(ProgramDesc desc);

  const ProgramDesc& desc() const { return desc_; }
  const BlockDesc& global_block() const { return desc_.blocks.at(0); }

  // The one way to change a program. The reference must not outlive the call.
  void Edit(const std::function<void(ProgramDesc&)>& edit);

  // Equal for two programs only if one is an unedited copy of the other.
  uint64_t stamp() const { return stamp_; }

  // The targets of the feed operators, by position. With none, the declared tensors that are not
  // persistable and get no value from an operator.
  std::vector<VarDesc> Inputs() const;
  // The sources of the fetch operators, by position. With none, the results that nothing reads.
  std::vector<std::string> Outputs() const;
  // The persistable tensors in the order of a combined weights file, which is by name.
  std::vector<VarDesc> Weights() const;

 private:
  ProgramDesc desc_;
  uint64_t stamp_;
};

}  // namespace skiff
#pragma GCC visibility pop
