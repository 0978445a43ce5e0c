// Between tensors and OpenCV's matrices. No public header shows OpenCV.

#pragma once

#include <array>
#include <opencv2/core.hpp>
#include <opencv2/imgproc.hpp>

#include "framework/check.h"
#include "skiff/tasks/results.h"
#include "skiff/tensor.h"

namespace skiff::tasks {

// These share the tensor's elements, and do not keep them alive. `PictureMat` throws unless the
// tensor is a picture.
cv::Mat PictureMat(const LoDTensor& picture);
cv::Mat MatOver(const LoDTensor& tensor, int64_t rows, int64_t columns, int type);

using Corners = std::array<cv::Point2f, 4>;

// Moves any corner that is outside a picture of this size to its edge.
Quad ToQuad(const Corners& corners, cv::Size bounds);

// OpenCV would share each step among all cores, whatever `Options::threads` says.
void KeepOpenCvOnOneThread();

// Returns `function()`, with OpenCV's exceptions turned into `Error`.
template <typename Function>
auto WithOpenCv(const Function& function) {
  KeepOpenCvOnOneThread();
  try {
    return function();
  } catch (const cv::Exception& error) {
    Fail(error.code == cv::Error::StsNoMem ? ErrorKind::kMemory : ErrorKind::kValue,
         "OpenCV's {} refused the picture: {}", error.func, error.err);
  }
}

}  // namespace skiff::tasks
