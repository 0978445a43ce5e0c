#include "operators/families.h"
#include "operators/train/train.h"

namespace skiff::ops {

void RegisterTraining(OpRegistry& ops) {
  RegisterNorms(ops);
  RegisterRandom(ops);
  RegisterUpdates(ops);
}

}  // namespace skiff::ops
