#include "operators/cuda/kernel.cuh"
#include "operators/loss/bodies.h"

namespace skiff::cuda {

// Soft labels have the type of the scores.
template <typename Body>
void AddForLabels(KernelTable& table) {
  Add<Body>(table, kFloats, kIndices);
  AddOne<Body, float, float>(table);
  AddOne<Body, double, double>(table);
}

void AddLossKernels(KernelTable& table) {
  using namespace ops;
  AddForLabels<CrossEntropyBody>(table);
  AddForLabels<CrossEntropyGradBody>(table);
  Add<CountKeptBody, SigmoidCrossEntropyBody, SigmoidCrossEntropyGradBody, HuberBody, SmoothL1Body>(
      table, kFloats);
  Add<AccuracyBody>(table, kIndices);
}

}  // namespace skiff::cuda
