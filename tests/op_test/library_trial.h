// Helpers for testing which work goes to cuBLASLt and cuDNN.

#pragma once

#include <functional>

#include "operators/cuda/shared_library.h"
#include "skiff/op_test.h"
#include "skiff/options.h"

namespace skiff::op_test {

struct LibraryUse {
  int64_t calls, tf32_calls, launches;
  int64_t launches_without_epilogues;  // where the libraries decline those
};

// Builds a variable from the inputs, which are in the order of their names.
using Network = std::function<Variable(const std::vector<Variable>&)>;

// Runs a network once on a test device, and returns the library calls and launches that it made.
// With `backward`, it computes the gradients for all inputs. The test fails unless the results
// match the CPU's reference kernels on that device, on devices with limited libraries and with
// none, and on a real GPU without TF32 if there is one.
LibraryUse RunWithLibraries(const Feeds& feeds, const Network& network, bool backward = false,
                            const Options& options = {});

// These return null if the build does not support the library.
const cuda::SharedLibrary* RealCublas();
const cuda::SharedLibrary* RealCudnn();

// Fails the test if the library lacks a function that skiff calls, and skips it if there is none.
void ExpectComplete(const cuda::SharedLibrary* library);

}  // namespace skiff::op_test
