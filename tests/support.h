// What the tests of the library's own layers share.

#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "skiff/error.h"
#include "skiff/tensor.h"

namespace skiff {

// Whether `action` throws an error of `kind` whose message contains `fragment`.
inline testing::AssertionResult Throws(ErrorKind kind, std::string_view fragment,
                                       const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    if (error.kind() == kind &&
        std::string_view(error.what()).find(fragment) != std::string::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure()
           << "kind " << static_cast<int>(error.kind()) << ": " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

using Floats = std::vector<float>;
using Names = std::vector<std::string>;

template <typename T = float>
std::vector<T> Elements(const LoDTensor& tensor) {
  return {tensor.data<T>().begin(), tensor.data<T>().end()};
}

}  // namespace skiff
