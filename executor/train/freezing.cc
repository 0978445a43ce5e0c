#include "executor/train/freezing.h"

#include <set>

#include "framework/check.h"
#include "skiff/optimizer.h"

namespace skiff::train {
namespace {

void WarnOfConstants(const Program& program) {
  std::set<std::string> statistics;
  for (const OpDesc& op : program.global_block().ops) {
    if (!op.type.ends_with("batch_norm")) continue;
    for (const char* slot : {"Mean", "Variance"}) {
      statistics.insert(op.Input(slot).begin(), op.Input(slot).end());
    }
  }
  std::vector<std::string> names;
  for (const VarDesc& var : program.Weights()) {
    if (var.stop_gradient && !statistics.contains(var.name)) names.push_back(var.name);
  }
  if (!names.empty())
    Log(Severity::kWarning,
        "these weights are constants or frozen in the model, and are not trained: " + Join(names));
}

}  // namespace

void ApplyFreezing(Program& program, const std::vector<std::string>& freeze,
                   const std::vector<std::string>& unfreeze, bool warns) {
  for (const std::string& pattern : unfreeze)
    Within("ObjectiveOptions::unfreeze", [&] { Unfreeze(program, pattern); });
  if (warns) WarnOfConstants(program);
  for (const std::string& pattern : freeze)
    Within("ObjectiveOptions::freeze", [&] { Freeze(program, pattern); });
}

}  // namespace skiff::train
