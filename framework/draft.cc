#include "framework/draft.h"

#include <utility>

#include "framework/check.h"
#include "framework/recurrent_loop.h"
#include "framework/schema.h"

namespace skiff {

Draft::Draft(Builder& builder)
    : builder_(builder),
      written_out_(WriteOutRecurrent(builder.main(), builder.ops_)),
      source_(written_out_ ? *written_out_ : builder.main()),
      footprints_(source_.desc(), builder.ops_),
      result_(source_.desc()) {
  Require(builder.block_ == 0,
          "a program cannot be differentiated while one of its blocks is open");
  for (const BlockDesc& block : result_.blocks) {
    for (const VarDesc& var : block.vars) names_.insert(var.name);
    for (const OpDesc& op : block.ops) {
      for (const SlotDesc& slot : op.outputs) names_.insert(slot.vars.begin(), slot.vars.end());
    }
  }
}

size_t Draft::AddBlock(size_t parent) {
  result_.blocks.push_back({.parent = static_cast<int>(parent)});
  return result_.blocks.size() - 1;
}

std::string Draft::Reserve(const std::function<std::string(int)>& name_for) {
  for (int i = 0;; ++i) {
    std::string name = name_for(i);
    if (names_.insert(name).second) return name;
  }
}

std::string Draft::NewName(const std::string& prefix, const std::string& suffix) {
  return Reserve([&](int /*i*/) { return builder_.NewName(prefix, suffix); });
}

std::optional<TensorMeta> Draft::MetaOf(const std::string& variable) const {
  const auto found = builder_.metas_.find(variable);
  return found == builder_.metas_.end() ? std::nullopt : found->second;
}

void Draft::Declare(size_t block, const std::string& name, const std::optional<TensorMeta>& meta) {
  result_.blocks[block].vars.push_back(DeclarationOf(name, meta));
  if (block == 0) new_globals_[name] = meta;
}

void Draft::Commit() {
  builder_.metas_.merge(new_globals_);
  builder_.main_.Edit([&](ProgramDesc& desc) { desc = std::move(result_); });
}

}  // namespace skiff
