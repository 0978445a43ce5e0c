#include <hwy/highway.h>

#include "skiff/op_test.h"

namespace skiff::op_test {

void ForEachInstructionSet(const std::function<void(const std::string&)>& function) {
  struct Restore {
    ~Restore() { hwy::SetSupportedTargetsForTest(0); }
  };
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    const Restore restore;
    hwy::SetSupportedTargetsForTest(target);
    function(hwy::TargetName(target));
  }
}

}  // namespace skiff::op_test
