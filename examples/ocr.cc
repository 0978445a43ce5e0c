// Prints the lines of text in a picture, with PaddleOCR's detector and recogniser.
//
//   ocr MODELS PICTURE [DETECTOR RECOGNISER]
//
// MODELS holds the folders ppocr_v4_det and ppocr_v4_rec, or the two that are named. That of the
// recogniser also holds its alphabet, a .txt file. The text must be about level.

#include <skiff/data/picture.h>
#include <skiff/skiff.h>

#include <algorithm>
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

  // A part of it, resized and normalised, as [1, 3, height, width]. Edge pixels repeat beyond it.
  LoDTensor Crop(const Box& box, int64_t height, int64_t width,
                 const skiff::data::NormalizeOptions& normalization) const {
    const int64_t top = std::lround(box.top);
    const int64_t left = std::lround(box.left);
    const int64_t rows = std::max<int64_t>(1, std::lround(box.bottom) - top);
    const int64_t columns = std::max<int64_t>(1, std::lround(box.right) - left);
    LoDTensor part(skiff::DType::kFloat32, {1, 3, rows, columns});
    float* next = part.data<float>().data();
    for (int64_t c = 0; c < 3; ++c) {
      for (int64_t y = top; y < top + rows; ++y) {
        for (int64_t x = left; x < left + columns; ++x) *next++ = At(c, y, x);
      }
    }
    LoDTensor crop = skiff::data::Resize(part, height, width);
    skiff::data::Normalize(crop, normalization);
    return crop;
  }

 private:
  float At(int64_t channel, int64_t y, int64_t x) const {
    const int64_t row = channel * height_ + std::clamp<int64_t>(y, 0, height_ - 1);
    return values_[row * width_ + std::clamp<int64_t>(x, 0, width_ - 1)];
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
  const LoDTensor x = picture.Crop(
      page, height, width,
      {.bgr = true, .mean = {0.485f, 0.456f, 0.406f}, .stddev = {0.229f, 0.224f, 0.225f}});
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
  const LoDTensor x = picture.Crop(box, 48, width, {.bgr = true, .mean = {0.5f}, .stddev = {0.5f}});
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
