// Each .cu file compiles the bodies of some families, and device.cc collects them.

#pragma once

#include "operators/cuda/cuda.h"

namespace skiff::cuda {

void AddDetectionKernels(KernelTable& table);
void AddElementwiseKernels(KernelTable& table);
void AddIndexKernels(KernelTable& table);
void AddLayerKernels(KernelTable& table);
void AddSamplingKernels(KernelTable& table);
void AddSequenceKernels(KernelTable& table);
void AddTensorKernels(KernelTable& table);
void AddTrainingKernels(KernelTable& table);

}  // namespace skiff::cuda
