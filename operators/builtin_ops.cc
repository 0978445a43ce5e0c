#include "operators/families.h"

namespace skiff {

const OpRegistry& BuiltinOps() {
  static const OpRegistry kRegistry = [] {
    OpRegistry registry;
    ops::RegisterActivations(registry);
    ops::RegisterAffineGrids(registry);
    ops::RegisterBatchNorm(registry);
    ops::RegisterBinaries(registry);
    ops::RegisterCast(registry);
    ops::RegisterConcat(registry);
    ops::RegisterConvolutions(registry);
    ops::RegisterDropout(registry);
    ops::RegisterFills(registry);
    ops::RegisterGridSampler(registry);
    ops::RegisterInterpolation(registry);
    ops::RegisterLayerNorm(registry);
    ops::RegisterLosses(registry);
    ops::RegisterMath(registry);
    ops::RegisterMatMuls(registry);
    ops::RegisterPixelShuffles(registry);
    ops::RegisterPooling(registry);
    ops::RegisterReductions(registry);
    ops::RegisterRegionPooling(registry);
    ops::RegisterReorgs(registry);
    ops::RegisterRepeats(registry);
    ops::RegisterReshapes(registry);
    ops::RegisterSlice(registry);
    ops::RegisterSoftmax(registry);
    ops::RegisterSum(registry);
    ops::RegisterTraining(registry);
    ops::RegisterTranspose(registry);
    return registry;
  }();
  return kRegistry;
}

}  // namespace skiff
