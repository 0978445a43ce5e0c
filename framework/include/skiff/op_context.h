// What an operator's shape rule sees.

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "skiff/tensor.h"

#pragma GCC visibility push(default)
namespace skiff {

struct OpDef;

// A position in one of a plan's buffers, whose addresses are known only when it runs.
struct Address {
  int buffer = -1;
  int64_t offset = 0;  // in bytes
};

// An address whose elements are T, whatever the operator's own element type is.
template <typename T>
struct Typed {
  Address address;
};

// A variable in a slot of an operator. It converts to false for an absent optional slot.
struct Operand : TensorMeta {
  std::string_view slot{};
  std::string_view name{};
  // The elements, if they are known already. In a kernel they always are for `Use::kValues`.
  const LoDTensor* value = nullptr;
  // For kernels: where the elements will be, and whether the operator's `Pack` has arranged them.
  Address address{};
  bool packed = false;
  bool present = false;

  explicit operator bool() const { return present; }

  // An axis counts from the end when negative.
  Dim dim(int axis) const { return shape.at(static_cast<size_t>(axis < 0 ? axis + rank() : axis)); }

  // For kernels, where every extent is known.
  int64_t size(int axis) const { return dim(axis).value(); }
  Dims sizes() const { return ToDims(shape); }
  int64_t numel() const { return Numel(shape).value(); }
  // The product of the extents of axes [first, last).
  int64_t numel(int first, int last) const;

  template <typename T>
  Typed<T> As() const {
    return {address};
  }
};

// `input X "conv2.out"`, for error messages.
std::string ToString(const Operand& input);

// An operator's operands, by the position of their slot in its `OpDef`.
using Operands = std::vector<std::vector<Operand>>;

// By the position of their slot: one meta for each variable, or none where the rule said nothing.
using OutputMetas = std::vector<std::vector<TensorMeta>>;

// The inputs of one operator. Their count, ranks and types already agree with its schema.
class OpContext {
 public:
  // `paddle_version` is that of the program.
  OpContext(const OpDef& def, const Operands& inputs, int64_t paddle_version)
      : def_(def), inputs_(inputs), paddle_version_(paddle_version) {}

  const Operand& In(std::string_view slot) const;
  std::span<const Operand> InList(std::string_view slot) const;

  // The integers in all the tensors of a `Use::kValues` slot, each unknown until its tensor is
  // known. Null while not even their number is.
  std::optional<std::vector<Dim>> Ints(std::string_view slot) const;

  // What is left when every axis is taken away: [] from Paddle 2.5 on, and [1] before.
  Shape ScalarShape() const;
  int64_t paddle_version() const { return paddle_version_; }
  // Whether a release before `version` wrote the program. One that names none counts as recent.
  bool IsBefore(int64_t version) const { return paddle_version_ > 0 && paddle_version_ < version; }

 protected:
  const OpDef& def() const { return def_; }

 private:
  const OpDef& def_;
  const Operands& inputs_;
  int64_t paddle_version_;
};

// A shape rule checks its inputs and describes its outputs through this. It cannot tell build time
// from run time, except that at run time nothing is unknown. While the rank of the outputs depends
// on something unknown, it returns without describing them.
class InferContext : public OpContext {
 public:
  InferContext(const OpDef& def, const Operands& inputs, int64_t paddle_version);

  // A LoD that does not cover the output's rows is dropped, so a rule can always pass its input's.
  // A slot that takes a list needs a call for each of its variables.
  void Output(std::string_view slot, TensorMeta meta);

  // For the compiler, which calls this afterwards.
  OutputMetas TakeOutputs() { return std::move(outputs_); }

 private:
  OutputMetas outputs_;
};

// What `OpDefiner::Compute` sees. Every input has its `Operand::value`, on the host.
class ComputeContext : public OpContext {
 public:
  ComputeContext(const OpDef& def, const Operands& inputs, int64_t paddle_version);

  // Gives the next variable of a slot, which must fit what the rule said. The tensor must be new.
  void Output(std::string_view slot, LoDTensor tensor);

  // For the compiler, which calls this afterwards.
  std::vector<std::vector<LoDTensor>> TakeOutputs() { return std::move(outputs_); }

 private:
  std::vector<std::vector<LoDTensor>> outputs_;
};

}  // namespace skiff
#pragma GCC visibility pop
