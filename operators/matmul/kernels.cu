#include "operators/cuda/kernel.cuh"
#include "operators/matmul/bodies.h"
#include "operators/matmul/gpu_bodies.h"
#include "operators/matmul/inverse_body.h"

namespace skiff::cuda {

void AddMatMulKernels(KernelTable& table) {
  using namespace ops;
  Add<InverseBody>(table, kFloats);
  Add<MatMulBody>(table, kNumbers);
  Add<TailBody>(table, kFloatsAndHalf);
}

}  // namespace skiff::cuda
