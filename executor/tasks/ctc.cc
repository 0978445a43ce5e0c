#include "executor/tasks/ctc.h"

#include <algorithm>

#include "executor/tasks/opencv.h"

namespace skiff::tasks {
namespace {

// Latin words and numbers keep their order within a line that runs from right to left.
bool KeepsOrder(std::string_view character) {
  const char c = character.front();
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
         std::string_view(" :*./%+-").find(c) != std::string_view::npos ||
         (character >= "\u0660" && character <= "\u0669") ||  // Arabic digits
         (character >= "\u06F0" && character <= "\u06F9");    // Persian digits
}

}  // namespace

void ReverseLine(std::vector<std::string_view>& characters) {
  std::ranges::reverse(characters);
  for (auto begin = characters.begin(); begin != characters.end();) {
    // The spaces around a run belong to the line, and not to the run.
    begin = std::find_if(begin, characters.end(),
                         [](std::string_view c) { return c != " " && KeepsOrder(c); });
    auto end = std::find_if_not(begin, characters.end(), KeepsOrder);
    while (end != begin && end[-1] == " ") --end;
    std::reverse(begin, end);
    begin = end;
  }
}

std::vector<Frame> BestFrames(const LoDTensor& output, size_t characters) {
  const Dims& dims = output.dims();
  Require(output.dtype() == DType::kFloat32 && dims.size() == 3 && dims[0] == 1 &&
              std::cmp_equal(dims[2], characters + 1),
          "the model gives {}, but a recogniser of this alphabet gives float32[1, frames, {}]",
          output.meta(), characters + 1);
  const cv::Mat rows = MatOver(output, dims[1], dims[2], CV_32F);
  std::vector<Frame> frames;
  for (int t = 0; t < rows.rows; ++t) {
    // Most frames are surely blank, which spares the search through thousands of classes.
    if (const float blank = rows.at<float>(t, 0); blank > 0.5F && blank <= 1) {
      frames.push_back({0, blank});
      continue;
    }
    double best = 0;
    cv::Point at;
    cv::minMaxLoc(rows.row(t), nullptr, &best, nullptr, &at);
    frames.push_back({std::max(at.x, 0), static_cast<float>(best)});
  }
  return frames;
}

Text DecodeFrames(std::span<const Frame> frames, const std::vector<std::string>& alphabet) {
  std::vector<std::string_view> characters;
  double sum = 0;
  int previous = 0;
  for (const Frame& frame : frames) {
    if (frame.id != 0 && frame.id != previous) {
      characters.emplace_back(alphabet[frame.id - 1]);
      sum += frame.probability;
    }
    previous = frame.id;
  }
  if (characters.empty()) return {};
  if (std::ranges::any_of(characters, IsRightToLeft)) ReverseLine(characters);
  Text result{"", static_cast<float>(sum / static_cast<double>(characters.size()))};
  for (const std::string_view character : characters) result.text += character;
  return result;
}

bool IsRightToLeft(std::string_view text) {
  // In UTF-8, these bytes start the characters from U+0600 to U+06FF, and nothing else.
  return text.find_first_of("\xD8\xD9\xDA\xDB") != std::string_view::npos;
}

}  // namespace skiff::tasks
