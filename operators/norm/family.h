#pragma once

#include "operators/common/definition.h"  // IWYU pragma: export

namespace skiff::ops {

void RegisterAcrossChannels(OpRegistry& ops);
void RegisterBatchNorm(OpRegistry& ops);
void RegisterGroupNorms(OpRegistry& ops);
void RegisterLayerNorm(OpRegistry& ops);
void RegisterSoftmax(OpRegistry& ops);
void RegisterSpectralNorm(OpRegistry& ops);

inline void RegisterNormFamily(OpRegistry& ops) {
  RegisterAcrossChannels(ops);
  RegisterBatchNorm(ops);
  RegisterGroupNorms(ops);
  RegisterLayerNorm(ops);
  RegisterSoftmax(ops);
  RegisterSpectralNorm(ops);
}

}  // namespace skiff::ops
