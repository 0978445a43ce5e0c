// Greedy decoding for a recogniser that was trained with CTC. It gives probabilities for each
// frame, which is a narrow slice of the line. Class 0 is the blank, and a repeated class counts
// once.

#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "skiff/tasks/results.h"
#include "skiff/tensor.h"

namespace skiff::tasks {

// The best class of one frame.
struct Frame {
  int id;
  float probability;
};

// `output` is [1, frames, classes], with a class for the blank and each of `characters`.
std::vector<Frame> BestFrames(const LoDTensor& output, size_t characters);

// `alphabet[0]` is class 1. Frames run from left to right, and the text is in the order of reading.
Text DecodeFrames(std::span<const Frame> frames, const std::vector<std::string>& alphabet);

// Between the order of reading and that from left to right, for a line that runs from right to
// left.
void ReverseLine(std::vector<std::string_view>& characters);

// Whether the text has an Arabic letter.
bool IsRightToLeft(std::string_view text);

}  // namespace skiff::tasks
