#include "executor/train/differentiable.h"

#include <algorithm>

#include "skiff/export.h"

namespace skiff {

std::vector<std::string> FedInputs(const Program& program) {
  std::vector<std::string> names;
  if (std::ranges::count(program.global_block().ops, "feed", &OpDesc::type) == 0) return names;
  for (const VarDesc& var : program.Inputs()) names.push_back(var.name);
  return names;
}

Program Differentiable(const Program& program) {
  Program result = ForTraining(program);
  SetFeedsAndFetches(result, FedInputs(program), {});
  return result;
}

}  // namespace skiff
