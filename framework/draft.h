#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "framework/footprint.h"
#include "skiff/builder.h"

namespace skiff {

// A copy of a builder's program, which differentiation changes. The builder sees nothing of it
// until `Commit`. Its `recurrent` operators are written out as loops.
class Draft {
 public:
  explicit Draft(Builder& builder);

  const OpRegistry& registry() const { return builder_.ops_; }
  // These two describe the program as it was.
  const ProgramDesc& source() const { return source_.desc(); }
  const Footprints& footprints() const { return footprints_; }

  BlockDesc& block(size_t index) { return result_.blocks[index]; }
  size_t AddBlock(size_t parent);

  // Takes the first of `name_for(0)`, `name_for(1)` and so on that no block uses.
  std::string Reserve(const std::function<std::string(int)>& name_for);
  // Takes a name that consists of `prefix`, a number and `suffix`.
  std::string NewName(const std::string& prefix, const std::string& suffix = "");

  // The type and shape of a global variable's last value.
  std::optional<TensorMeta> MetaOf(const std::string& variable) const;
  void Declare(size_t block, const std::string& name, const std::optional<TensorMeta>& meta);

  void Commit();

 private:
  Builder& builder_;
  std::optional<Program> written_out_;
  const Program& source_;
  Footprints footprints_;
  ProgramDesc result_;
  std::unordered_set<std::string> names_;
  std::unordered_map<std::string, std::optional<TensorMeta>> new_globals_;
};

}  // namespace skiff
