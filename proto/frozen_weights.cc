#include "proto/frozen_weights.h"

#include <algorithm>
#include <array>
#include <optional>
#include <set>
#include <string>

#include "framework/check.h"
#include "proto/file.h"
#include "proto/pickle.h"

namespace skiff {
namespace {

// The entry of one weight takes about 150 bytes.
constexpr uintmax_t kMaxInfoMiB = 16;

std::set<std::string> ReadFrozenWeights(const std::filesystem::path& file) {
  const std::optional<std::string> bytes = ReadFileUpTo(file, kMaxInfoMiB << 20);
  try {
    if (!bytes) Fail(ErrorKind::kFormat, "it has more than {} MiB", kMaxInfoMiB);
    const std::vector<std::string> names = ParseFrozenWeights(*bytes);
    return {names.begin(), names.end()};
  } catch (const Error& error) {
    Fail(error.kind(),
         "{}: {}; it says which weights are frozen, so replace it, or remove it to load without "
         "them",
         file.string(), error.what());
  }
}

}  // namespace

// The number may be followed by more, as in "eager_tmp_0_deepcopy_2".
bool IsNamedLikeConstant(std::string_view name) {
  constexpr auto kStems = std::to_array<std::string_view>(
      {"_generated_var_", "dygraph_tmp_", "eager_tmp_", "generated_tensor_", "generated_var_"});
  return std::ranges::count(kStems, name.substr(0, name.find_first_of("0123456789"))) > 0 &&
         name.find('.') == std::string_view::npos;
}

bool MarksEveryTensor(const BlockDesc& block) {
  const auto is_unmarked = [](const VarDesc& var) {
    return var.kind == VarKind::kLoDTensor && !var.stop_gradient;
  };
  return std::ranges::none_of(block.vars, is_unmarked);
}

void ApplyInfoFile(const std::filesystem::path& program_file, Program& program) {
  const std::vector<std::filesystem::path> files =
      FilesIn(FolderOf(program_file), [&](const std::filesystem::path& file) {
        return HasExtension(file, ".info") && HasExtension(file.stem(), ".pdiparams") &&
               file.stem().stem() == program_file.stem();
      });
  if (files.empty()) return;
  std::set<std::string> frozen = ReadFrozenWeights(files.front());
  for (const OpDesc& op : program.global_block().ops) {
    if (!op.type.ends_with("batch_norm")) continue;
    for (const char* slot : {"Mean", "Variance"}) {
      for (const std::string& name : op.Input(slot)) frozen.erase(name);
    }
  }
  const bool replaces_marks = MarksEveryTensor(program.global_block());
  program.Edit([&](ProgramDesc& desc) {
    for (VarDesc& var : desc.blocks[0].vars) {
      if (replaces_marks) var.stop_gradient = false;
      var.stop_gradient |= frozen.contains(var.name) && !IsNamedLikeConstant(var.name);
    }
  });
}

}  // namespace skiff
