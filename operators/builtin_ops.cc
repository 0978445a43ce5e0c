#include "operators/control/family.h"
#include "operators/conv/family.h"
#include "operators/detection/family.h"
#include "operators/elementwise/family.h"
#include "operators/grid/family.h"
#include "operators/image/family.h"
#include "operators/index/family.h"
#include "operators/loss/family.h"
#include "operators/matmul/family.h"
#include "operators/norm/family.h"
#include "operators/optimized/family.h"
#include "operators/random/family.h"
#include "operators/rearrange/family.h"
#include "operators/recurrent/family.h"
#include "operators/reduce/family.h"
#include "operators/region/family.h"
#include "operators/sequence/family.h"
#include "operators/special/family.h"
#include "operators/statistics/family.h"
#include "operators/tensor/family.h"
#include "operators/train/family.h"

namespace skiff {

const OpRegistry& BuiltinOps() {
  static const OpRegistry kRegistry = [] {
    OpRegistry registry;
    ops::RegisterControlFamily(registry);
    ops::RegisterConvFamily(registry);
    ops::RegisterDetectionFamily(registry);
    ops::RegisterElementwiseFamily(registry);
    ops::RegisterGridFamily(registry);
    ops::RegisterImageFamily(registry);
    ops::RegisterIndexFamily(registry);
    ops::RegisterLossFamily(registry);
    ops::RegisterMatMulFamily(registry);
    ops::RegisterNormFamily(registry);
    ops::RegisterOptimizedFamily(registry);
    ops::RegisterRandomFamily(registry);
    ops::RegisterRearrangeFamily(registry);
    ops::RegisterRecurrentFamily(registry);
    ops::RegisterReduceFamily(registry);
    ops::RegisterRegionFamily(registry);
    ops::RegisterSequenceFamily(registry);
    ops::RegisterSpecialFamily(registry);
    ops::RegisterStatisticsFamily(registry);
    ops::RegisterTensorFamily(registry);
    ops::RegisterTrainFamily(registry);
    return registry;
  }();
  return kRegistry;
}

}  // namespace skiff
