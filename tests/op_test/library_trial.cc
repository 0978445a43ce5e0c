#include "tests/op_test/library_trial.h"

#include "operators/cuda/libraries.h"
#include "skiff/backward.h"
#include "skiff/executor.h"
#include "tests/op_test/test_device.h"

namespace skiff::op_test {

LibraryUse RunWithLibraries(const Feeds& feeds, const Network& network, bool backward,
                            const Options& options) {
  Program program;
  Program startup;
  Builder net(program, startup);
  std::vector<Variable> inputs;
  for (const auto& [name, tensor] : feeds) {
    inputs.push_back(net.Data(name, tensor.dims(), {.dtype = tensor.dtype()}));
  }
  std::vector<Variable> results = {network(inputs)};
  if (backward) results = Gradients(results, inputs);
  const std::vector<std::string> fetches(results.begin(), results.end());
  const auto expected = Executor(CPUPlace{}, Options::Reference()).Run(program, feeds, fetches);

  const auto run = [&](bool has_libraries, bool has_epilogues) {
    TestDevice& device = TestDevice::Add();
    device.has_libraries = has_libraries;
    device.has_epilogues = has_epilogues;
    const auto got = Executor(device.place(), options).Run(program, feeds, fetches);
    for (size_t i = 0; i < got.size(); ++i) EXPECT_TRUE(Near(got[i], expected[i])) << fetches[i];
    const TestDevice::Counts& counts = device.counts;
    return LibraryUse{counts.library_calls, counts.tf32_calls, counts.launches, 0};
  };
  if (!WhyNoGpu() && !options.allow_tf32) {
    const auto got = Executor(CUDAPlace{0}, options).Run(program, feeds, fetches);
    for (size_t i = 0; i < got.size(); ++i) EXPECT_TRUE(Near(got[i], expected[i])) << "on the GPU";
  }
  EXPECT_EQ(run(false, false).calls, 0);
  LibraryUse use = run(true, true);
  use.launches_without_epilogues = run(true, false).launches;
  return use;
}

#ifdef SKIFF_WITH_CUDA
const cuda::SharedLibrary* RealCublas() { return cuda::CublasLibrary(); }
const cuda::SharedLibrary* RealCudnn() { return cuda::CudnnLibrary(); }
#else
const cuda::SharedLibrary* RealCublas() { return nullptr; }
const cuda::SharedLibrary* RealCudnn() { return nullptr; }
#endif

void ExpectComplete(const cuda::SharedLibrary* library) {
  if (library == nullptr) GTEST_SKIP() << "this build has no support for the library";
  ASSERT_TRUE(library->loaded() ||
              std::getenv("SKIFF_REQUIRE_GPU") == nullptr)  // NOLINT(concurrency-mt-unsafe)
      << library->file() << " is not installed";
  if (!library->loaded()) GTEST_SKIP() << library->file() << " is not installed";
  EXPECT_EQ(library->missing(), std::vector<std::string>{});
}

}  // namespace skiff::op_test
