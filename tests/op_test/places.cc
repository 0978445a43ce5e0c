#include <cstdlib>

#include "skiff/op_test.h"
#include "skiff/placement.h"
#include "tests/op_test/test_device.h"

namespace skiff::op_test {

CUDAPlace TestPlace() {
  static const CUDAPlace kPlace = TestDevice::Add().place();
  return kPlace;
}

std::optional<std::string> WhyNoGpu() {
  static const auto kReason = []() -> std::optional<std::string> {
    try {
      CopyTo(CUDAPlace{0}, LoDTensor());
      return std::nullopt;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kUnsupported || std::getenv("SKIFF_REQUIRE_GPU") != nullptr)
        throw;
      return error.what();
    }
  }();
  return kReason;
}

}  // namespace skiff::op_test
