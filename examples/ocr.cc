// Prints the lines of text in a picture, with PaddleOCR's detector and recogniser.
//
//   ocr MODELS PICTURE [DETECTOR RECOGNISER]
//
// MODELS holds the folders ppocr_v4_det and ppocr_v4_rec, or the two that are named. That of the
// recogniser also holds its alphabet, a .txt file. The text must be about level.

#include <skiff/data/picture.h>
#include <skiff/skiff.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>
#include <iostream>
#include <iterator>
#include <utility>

namespace {

namespace fs = std::filesystem;
using skiff::LoDTensor;

struct Box {
  double left, top, right, bottom;

  double width() const { return right - left; }
  double height() const { return bottom - top; }
};

struct Normalization {
  std::array<double, 3> mean, deviation;
};

LoDTensor ReadPicture(const std::string& file) {
  std::ifstream stream(file, std::ios::binary);
  if (!stream) throw std::runtime_error("cannot read " + file);
  const std::string bytes(std::istreambuf_iterator<char>(stream), {});
  const auto check_memory = [&](const std::string& what, int64_t needed) {
    if (needed > int64_t{2} << 30) throw std::runtime_error(file + ": " + what + " are too many");
  };
  try {
    return skiff::data::DecodePicture(bytes, {.check_memory = check_memory});
  } catch (const skiff::Error& error) {
    throw error.In(file);
  }
}

class Picture {
 public:
  explicit Picture(const char* file)
      : rgb_(ReadPicture(file)),
        height_(static_cast<int>(rgb_.dims()[2])),
        width_(static_cast<int>(rgb_.dims()[3])) {}

  Box whole() const { return {0, 0, 1.0 * width_, 1.0 * height_}; }

  // A part of it, resized, as [1, 3, height, width] with blue first.
  LoDTensor Crop(const Box& box, int64_t height, int64_t width, const Normalization& norm) const {
    LoDTensor crop(skiff::DType::kFloat32, {1, 3, height, width});
    float* next = crop.data<float>().data();
    const double step_y = box.height() / static_cast<double>(height);
    const double step_x = box.width() / static_cast<double>(width);
    for (size_t c = 0; c < 3; ++c) {
      for (int y = 0; y < height; ++y) {
        for (int x = 0; x < width; ++x) {
          const double value = Sample(2 - c, box.top + (y + 0.5) * step_y - 0.5,
                                      box.left + (x + 0.5) * step_x - 0.5);
          *next++ = static_cast<float>((value - norm.mean[c]) / norm.deviation[c]);
        }
      }
    }
    return crop;
  }

 private:
  double At(size_t channel, int y, int x) const {
    const size_t row = channel * height_ + std::clamp(y, 0, height_ - 1);
    return values_[row * width_ + std::clamp(x, 0, width_ - 1)];
  }

  double Sample(size_t channel, double y, double x) const {
    const auto row = static_cast<int>(std::floor(y));
    const auto column = static_cast<int>(std::floor(x));
    return std::lerp(
        std::lerp(At(channel, row, column), At(channel, row, column + 1), x - column),
        std::lerp(At(channel, row + 1, column), At(channel, row + 1, column + 1), x - column),
        y - row);
  }

  LoDTensor rgb_;
  std::span<const float> values_ = rgb_.data<float>();
  int height_, width_;
};

// The bounds of each connected area of likely text. It clears the map as it goes.
std::vector<Box> FindAreas(std::span<float> map, int width) {
  constexpr float kText = 0.3f;  // for a pixel
  constexpr double kSure = 0.6;  // for the mean of an area
  const auto height = static_cast<int>(std::ssize(map) / width);
  std::vector<Box> areas;
  for (int start = 0; start < std::ssize(map); ++start) {
    Box area{1.0 * width, 1.0 * height, 0, 0};
    double sum = 0;
    int count = 0;
    for (std::vector<std::pair<int, int>> open = {{start / width, start % width}}; !open.empty();) {
      const auto [y, x] = open.back();
      open.pop_back();
      if (y < 0 || y >= height || x < 0 || x >= width || !(map[y * width + x] > kText)) continue;
      sum += std::exchange(map[y * width + x], 0);
      ++count;
      area = {std::min<double>(area.left, x), std::min<double>(area.top, y),
              std::max<double>(area.right, x + 1), std::max<double>(area.bottom, y + 1)};
      open.insert(open.end(), {{y - 1, x}, {y + 1, x}, {y, x - 1}, {y, x + 1}});
    }
    if (std::min(area.width(), area.height()) >= 3 && sum >= kSure * count) areas.push_back(area);
  }
  return areas;
}

std::vector<Box> Detect(const skiff::Model& detector, const Picture& picture) {
  const Box page = picture.whole();
  const double scale = std::min(1.0, 1280 / std::max(page.width(), page.height()));
  const auto fit = [&](double extent) {
    return 32 * std::max(1, static_cast<int>(std::round(extent * scale / 32)));
  };
  const int height = fit(page.height());
  const int width = fit(page.width());
  const LoDTensor x =
      picture.Crop(page, height, width, {{0.485, 0.456, 0.406}, {0.229, 0.224, 0.225}});
  LoDTensor map = detector.Run({{"x", x}}).at(0);

  std::vector<Box> boxes = FindAreas(map.data<float>(), width);
  for (Box& box : boxes) {
    // The detector marks the core of a line, shrunk in proportion to its area over its perimeter.
    // With less of a margin, the recogniser drops spaces.
    const double margin = 0.9 * box.width() * box.height() / (box.width() + box.height());
    box = {(box.left - margin) * page.width() / width, (box.top - margin) * page.height() / height,
           (box.right + margin) * page.width() / width,
           (box.bottom + margin) * page.height() / height};
  }
  return boxes;
}

// By class: the blank, the file's lines, and a space.
std::vector<std::string> ReadAlphabet(const fs::path& folder) {
  for (const fs::directory_entry& file : fs::directory_iterator(folder)) {
    if (file.path().extension() != ".txt") continue;
    std::vector<std::string> alphabet = {""};
    std::ifstream lines(file.path());
    for (std::string line; std::getline(lines, line);)
      alphabet.push_back(line.substr(0, line.find('\r')));
    alphabet.emplace_back(" ");
    return alphabet;
  }
  throw std::runtime_error(folder.string() + " has no .txt file with the recogniser's alphabet");
}

// Takes the likeliest class of each column, and drops the repeats.
std::string Recognize(const skiff::Model& recogniser, const std::vector<std::string>& alphabet,
                      const Picture& picture, const Box& box) {
  const int64_t width = std::max<int64_t>(16, std::lround(48 * box.width() / box.height()));
  const LoDTensor x = picture.Crop(box, 48, width, {{0.5, 0.5, 0.5}, {0.5, 0.5, 0.5}});
  const LoDTensor scores = recogniser.Run({{"x", x}}).at(0);
  if (scores.dims().back() != std::ssize(alphabet))
    throw std::runtime_error("the alphabet is not that of the recogniser");
  std::string text;
  int64_t last = 0;
  for (auto rest = scores.data<float>(); !rest.empty(); rest = rest.subspan(alphabet.size())) {
    const auto column = rest.first(alphabet.size());
    const int64_t best = std::ranges::max_element(column) - column.begin();
    if (best != std::exchange(last, best)) text += alphabet[best];
  }
  return text;
}

// From the top down, each from left to right.
std::vector<std::vector<Box>> GroupIntoLines(std::vector<Box> boxes) {
  std::ranges::sort(boxes, {}, [](const Box& box) { return box.top + box.bottom; });
  std::vector<std::vector<Box>> lines;
  for (const Box& box : boxes) {
    if (lines.empty() || (box.top + box.bottom) / 2 > lines.back().front().bottom)
      lines.emplace_back();
    lines.back().push_back(box);
  }
  for (std::vector<Box>& line : lines) std::ranges::sort(line, {}, &Box::left);
  return lines;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3 && argc != 5)
    throw std::runtime_error("usage: ocr MODELS PICTURE [DETECTOR RECOGNISER]");
  const fs::path models = argv[1];
  const Picture picture(argv[2]);
  const skiff::Model detector = skiff::Model::Load(models / (argc > 3 ? argv[3] : "ppocr_v4_det"));
  const fs::path folder = models / (argc > 3 ? argv[4] : "ppocr_v4_rec");
  const skiff::Model recogniser = skiff::Model::Load(folder);
  const std::vector<std::string> alphabet = ReadAlphabet(folder);

  for (const std::vector<Box>& line : GroupIntoLines(Detect(detector, picture))) {
    for (const Box& box : line)
      std::cout << Recognize(recogniser, alphabet, picture, box)
                << (&box == &line.back() ? '\n' : '\t');
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
