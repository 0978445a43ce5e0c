// For testing which work goes to a device's libraries.

#pragma once

#include <functional>

#include "operators/cuda/shared_library.h"
#include "skiff/op_test.h"
#include "skiff/options.h"

namespace skiff::op_test {

struct LibraryUse {
  int64_t calls, tf32_calls, launches;
};

// Builds a variable from the inputs, which are in the order of their names.
using Network = std::function<Variable(const std::vector<Variable>&)>;

// Runs a network once on a test device, and tells what that took. With `backward`, it computes the
// gradients for all inputs. The test fails unless the results are the CPU's reference's, on that
// device, on one without libraries, and in true float32 on a GPU if there is one.
LibraryUse RunWithLibraries(const Feeds& feeds, const Network& network, bool backward = false,
                            const Options& options = {});

// Null where the build has no support for them.
const cuda::SharedLibrary* RealCublas();
const cuda::SharedLibrary* RealCudnn();

// Fails the test if the library lacks a function that skiff calls, and skips it if there is none.
void ExpectComplete(const cuda::SharedLibrary* library);

}  // namespace skiff::op_test
