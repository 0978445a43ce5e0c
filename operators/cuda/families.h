// The kernels.cu in each folder of operators compiles its bodies, and device.cc collects them.

#pragma once

#include "operators/cuda/cuda.h"

namespace skiff::cuda {

void AddCommonKernels(KernelTable& table);
void AddConvKernels(KernelTable& table);
void AddDetectionKernels(KernelTable& table);
void AddElementwiseKernels(KernelTable& table);
void AddGridKernels(KernelTable& table);
void AddImageKernels(KernelTable& table);
void AddIndexKernels(KernelTable& table);
void AddLossKernels(KernelTable& table);
void AddMatMulKernels(KernelTable& table);
void AddNormKernels(KernelTable& table);
void AddRandomKernels(KernelTable& table);
void AddRearrangeKernels(KernelTable& table);
void AddRecurrentKernels(KernelTable& table);
void AddReduceKernels(KernelTable& table);
void AddRegionKernels(KernelTable& table);
void AddSequenceKernels(KernelTable& table);
void AddSpecialKernels(KernelTable& table);
void AddTensorKernels(KernelTable& table);
void AddTrainKernels(KernelTable& table);

}  // namespace skiff::cuda
