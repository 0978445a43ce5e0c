#include <fnmatch.h>

#include <algorithm>

#include "framework/check.h"
#include "skiff/optimizer.h"

namespace skiff {

namespace {

// Returns the matching names, sorted by their bytes like the program's weights.
std::vector<std::string> WeightsMatching(const Program& program, const std::string& pattern) {
  const std::vector<VarDesc> weights = program.Weights();
  std::vector<std::string> names;
  for (const VarDesc& var : weights) {
    if (fnmatch(pattern.c_str(), var.name.c_str(), 0) == 0) names.push_back(var.name);
  }
  if (names.empty()) {
    Fail(ErrorKind::kNotFound, "no weight's whole name matches \"{}\"; {}", pattern,
         weights.empty() ? "the program has none"
                         : Format("one is \"{}\", and * stands for any text", weights[0].name));
  }
  return names;
}

}  // namespace

std::vector<std::string> Freeze(Program& program, const std::string& pattern) {
  const std::vector<std::string> frozen = WeightsMatching(program, pattern);
  const auto is_frozen = [&](const std::string& name) {
    return std::ranges::binary_search(frozen, name);
  };
  program.Edit([&](ProgramDesc& desc) {
    for (VarDesc& var : desc.blocks[0].vars) var.stop_gradient |= is_frozen(var.name);
    for (OpDesc& op : desc.blocks[0].ops) {
      if (!op.type.ends_with("batch_norm")) continue;
      if (std::ranges::any_of(op.Input("Mean"), is_frozen) ||
          std::ranges::any_of(op.Input("Variance"), is_frozen)) {
        op.SetAttr("use_global_stats", true);
      }
    }
  });
  return frozen;
}

std::vector<std::string> Unfreeze(Program& program, const std::string& pattern) {
  const std::vector<std::string> names = WeightsMatching(program, pattern);
  program.Edit([&](ProgramDesc& desc) {
    for (VarDesc& var : desc.blocks[0].vars)
      var.stop_gradient &= !std::ranges::binary_search(names, var.name);
  });
  return names;
}

}  // namespace skiff
