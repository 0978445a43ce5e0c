#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "skiff/program.h"
#include "skiff/tensor.h"

#pragma GCC visibility push(default)
namespace skiff {

class Builder;
class OpRegistry;

const OpRegistry& BuiltinOps();  // NOLINT(readability-redundant-declaration): keeps this light

// A variable of a program under construction. It is valid as long as its builder.
class Variable {
 public:
  const std::string& name() const { return name_; }
  // Null if even the rank is unknown until run time.
  const std::optional<TensorMeta>& meta() const;
  Builder& builder() const { return *builder_; }

  // While it is set, no gradient passes through the variable. It is set on each `Builder::Data`.
  void SetStopGradient(bool stop = true) const;

  // NOLINTNEXTLINE(google-explicit-constructor): a variable stands wherever its name does.
  operator const std::string&() const { return name_; }

 private:
  friend class Builder;

  Variable(Builder& builder, std::string name) : builder_(&builder), name_(std::move(name)) {}

  Builder* builder_;
  std::string name_;
};

struct DataOptions {
  DType dtype = DType::kFloat32;
  int lod_level = 0;
};

// Gives the operator that fills a parameter of these dims. The builder adds its output Out, and its
// attributes shape and dtype.
using Initializer = std::function<OpDesc(const Dims&)>;

// Every element is `value`.
Initializer ConstantInit(float value);

struct ParameterOptions {
  DType dtype = DType::kFloat32;
  Initializer initializer = ConstantInit(0);
  bool stop_gradient = false;  // for state that no optimiser is to change
};

// Appends operators to a program, checking each and inferring its outputs as it is added. A call
// that throws leaves the programs as they were.
//
// The programs and the registry must outlive it, and the programs must not be edited meanwhile by
// anything else. It is for one thread at a time.
class Builder {
 public:
  // The programs may hold operators already.
  Builder(Program& main, Program& startup, const OpRegistry& ops = BuiltinOps());
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  // Declares an input. An extent of -1 is unknown.
  Variable Data(const std::string& name, const Dims& dims, DataOptions options = {});

  // Declares a persistable variable, which the startup program fills.
  Variable Parameter(const std::string& name, const Dims& dims, ParameterOptions options = {});

  // Declares an empty tensor array. `item_dims` is the shape that is assumed for its items.
  Variable Array(const std::string& name, const Dims& item_dims, DType dtype = DType::kFloat32);

  // A variable that is declared already.
  Variable Var(const std::string& name);

  // Appends any operator. Outputs are declared as needed, and each required output that `op` leaves
  // out gets a new variable. Returns the outputs in the order of the operator's slots.
  std::vector<Variable> Append(OpDesc op);

  // Appends a `while` or a `conditional_block` with a new block, into which all that `body` appends
  // goes. The block may read and overwrite outer variables, and the builder lists those in `op`.
  // Its own variables end with it, except those that `body` returns, which this returns too.
  // `WhileLoop` and `Cond` in layers.h cover the usual cases.
  std::vector<Variable> AppendBlock(OpDesc op, const std::function<std::vector<Variable>()>& body);

  // A name that no variable has: `prefix`, a number, and `suffix`.
  std::string NewName(const std::string& prefix, const std::string& suffix = "");

  const Program& main() const { return main_; }

 private:
  friend class Variable;
  friend class Draft;

  Variable Declare(const VarDesc& var, size_t block);
  void RequireInScope(const OpDesc& op) const;
  void CloseBlock(OpDesc& op, const std::vector<Variable>& kept);
  void InferUndeclared();

  Program& main_;
  Program& startup_;
  const OpRegistry& ops_;
  std::unordered_map<std::string, std::optional<TensorMeta>> metas_;
  std::unordered_map<std::string, int> name_counts_;
  size_t block_ = 0;                       // the open one
  std::unordered_set<std::string> ended_;  // the local variables of closed blocks
};

}  // namespace skiff
#pragma GCC visibility pop
