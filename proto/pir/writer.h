#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "skiff/program.h"

namespace skiff::pir {

inline VarDesc OfType(DType dtype, Dims dims = {}) {
  return {.name = {}, .dtype = dtype, .dims = std::move(dims)};
}

// Appends variables and operators to the innermost open block of a program, in the form that
// Paddle 2 loads.
class Writer {
 public:
  Writer();

  // These return the variable's name, and throw if that name is already in use.
  std::string Declare(VarDesc var, std::string name);
  std::string Temporary(VarDesc var);
  bool IsDeclared(const std::string& name) const { return types_.contains(name); }
  DType TypeOf(const std::string& name) const { return types_.at(name).dtype; }
  // For `Temporary`: a variable like this one, by default of the same element type.
  VarDesc Like(const std::string& name, std::optional<DType> dtype = {}) const;

  void Emit(OpDesc op);
  void Assign(const std::string& from, const std::string& to);
  void Cast(const std::string& from, const std::string& to);
  void Fill(const std::string& to, const Dims& shape, double value);
  void Fill(const std::string& to, const Dims& shape, const std::vector<Scalar>& values);

  void Feed(const std::string& name);
  void Fetch(const std::string& name, int32_t position);

  void OpenBlock();
  // Emits `owner`, a while or a conditional_block, with the block and the variables that it uses.
  void CloseBlock(OpDesc owner);

  ProgramDesc Finish();

 private:
  BlockDesc& Current() { return program_.blocks[block_]; }
  void DropUnread();

  ProgramDesc program_;
  size_t block_ = 0;
  std::unordered_map<std::string, VarDesc> types_;  // of every variable so far
  std::vector<OpDesc> feeds_, fetches_;
};

}  // namespace skiff::pir
