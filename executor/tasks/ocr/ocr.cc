// A page is read in four steps: find its lines, find which way it faces, read each line, and put
// the lines in order. The recogniser has the last word on every direction, since it is much less
// sure of a line that is the wrong way up.

#include "skiff/tasks/ocr.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <functional>
#include <optional>

#include "executor/tasks/ocr/detector.h"
#include "executor/tasks/ocr/direction.h"
#include "executor/tasks/ocr/layout.h"
#include "executor/tasks/ocr/recognizer.h"
#include "skiff/threads.h"

namespace skiff::tasks {
namespace {

// A reading with this score is not compared with another.
constexpr float kSure = 0.9F;
// A line that faces another way than its page must read better by this much.
constexpr float kMargin = 0.1F;
// The number of lines that settle which way the page faces.
constexpr size_t kProbes = 4;
// And the number that settle whether it lies on its side, if their shapes leave that open.
constexpr size_t kVoters = 12;
// Where the page's axis is vertical, this turn is upright in the picture.
constexpr int kUprightTurn = 3;

int64_t CountCharacters(const Text& reading) {
  return std::ranges::count_if(reading.text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

struct Models {
  explicit Models(const OcrOptions& options) : detector(options), recognizer(options) {
    if (!options.cls.empty()) classifier.emplace(options);
  }

  LineDetector detector;
  LineRecognizer recognizer;
  std::optional<DirectionClassifier> classifier;
};

// A line, whose turns are counted from the way that faces along the page's main axis.
struct Region {
  double aspect() const {
    return cv::norm(corners[1] - corners[0]) / cv::norm(corners[2] - corners[1]);
  }

  Corners corners;
  float upside_down = 0.5F;  // as the classifier sees it
  std::array<std::optional<Text>, 4> readings{};
  int turn = 0;  // of the reading that was chosen
};

class PageReader {
 public:
  PageReader(const Models& models, const cv::Mat& page, const RunOptions& limits, int threads)
      : models_(models), page_(page), limits_(limits), thread_count_(threads), threads_(threads) {}

  std::vector<Line> Read(float min_score) {
    const std::vector<Corners> found = models_.detector.Detect(page_, limits_);
    Align(found, MainAxis(found));
    if (IsVertical() && IsUprightAfterAll()) Align(found, {axis_.y, -axis_.x});
    const int page_turn = FindPageTurn();
    ForEach(regions_, [&](Region& region) { ChooseReading(region, page_turn); });
    return InOrder(page_turn == 0 ? axis_ : -axis_, min_score);
  }

 private:
  template <typename Function>
  void ForEach(std::span<Region> regions, const Function& function) {
    constexpr int64_t kCyclesPerLine = 10'000'000;
    std::atomic<size_t> next = 0;
    threads_.ParallelFor(std::min<int64_t>(thread_count_, std::ssize(regions)), kCyclesPerLine,
                         [&](int64_t /*begin*/, int64_t /*end*/, int /*worker*/) {
                           for (size_t i = next++; i < regions.size(); i = next++)
                             function(regions[i]);
                         });
  }

  const Text& ReadingOf(Region& region, int turn) const {
    std::optional<Text>& reading = region.readings.at(turn & 3);
    if (!reading) reading = models_.recognizer.Read(page_, Turned(region.corners, turn), limits_);
    return *reading;
  }

  void Align(std::span<const Corners> found, cv::Point2d axis) {
    axis_ = axis;
    regions_.clear();
    for (const Corners& corners : found) regions_.push_back({Facing(corners, axis_)});
    // With the longest first, the threads finish together.
    std::ranges::stable_sort(regions_, std::greater(), &Region::aspect);
  }

  bool IsVertical() const { return axis_.y > std::abs(axis_.x); }

  // A few long labels, as on a chart's axis, can outweigh many short texts that stand upright. So
  // unless most lines are long, some of each length are read in every way that the page may face.
  bool IsUprightAfterAll() {
    const auto is_long = [](const Region& region) { return region.aspect() >= 2; };
    if (10 * std::ranges::count_if(regions_, is_long) >= 7 * std::ssize(regions_)) return false;
    std::vector<Region> voters;
    const size_t count = std::min(regions_.size(), kVoters);
    voters.reserve(count);
    for (size_t i = 0; i < count; ++i) voters.push_back(regions_[i * regions_.size() / count]);
    const auto legibility = [&](int turn) {
      ForEach(voters, [&](Region& region) { ReadingOf(region, turn); });
      double sum = 0;
      for (Region& region : voters) {
        const Text& reading = ReadingOf(region, turn);
        sum += static_cast<double>(std::min<int64_t>(CountCharacters(reading), 3)) *
               std::pow(reading.score, 4);
      }
      return sum;
    };
    return legibility(kUprightTurn) >= std::max(legibility(0), legibility(2));
  }

  // Returns 0 or 2. The classifier's vote is tried first.
  int FindPageTurn() {
    double vote = 0;
    if (models_.classifier) {
      ForEach(regions_, [&](Region& region) {
        if (region.aspect() >= 1.5)
          region.upside_down = models_.classifier->UpsideDown(page_, region.corners, limits_);
      });
      for (const Region& region : regions_) vote += region.upside_down - 0.5;
    }
    const int guess = vote > 0 ? 2 : 0;
    const std::span probes = std::span(regions_).first(std::min(regions_.size(), kProbes));
    const auto mean_score = [&](int turn) {
      ForEach(probes, [&](Region& region) { ReadingOf(region, turn); });
      double sum = 0;
      double weights = 1e-9;
      for (Region& region : probes) {
        sum += region.aspect() * ReadingOf(region, turn).score;
        weights += region.aspect();
      }
      return sum / weights;
    };
    const double score = mean_score(guess);
    return score >= kSure || score + kMargin / 4 >= mean_score(2 - guess) ? guess : 2 - guess;
  }

  // The turns to try, likeliest first.
  std::vector<int> TurnsFor(const Region& region, int page_turn) const {
    // Across the page, text runs downwards as in Chinese, or upwards as on a chart's axis.
    if (region.aspect() < 1 / 2.5) return {page_turn + 1, page_turn + 3};
    if (region.aspect() < 1 / 1.5) return {page_turn, page_turn + 1};  // or it is a narrow digit
    if (region.aspect() >= 1.5) return {page_turn, page_turn + 2};
    // Among vertical lines, a lone character stands upright in the picture.
    return IsVertical() ? std::vector{page_turn, kUprightTurn} : std::vector{page_turn};
  }

  void ChooseReading(Region& region, int page_turn) const {
    const std::vector<int> turns = TurnsFor(region, page_turn);
    region.turn = turns.front() & 3;
    const float score = ReadingOf(region, region.turn).score;
    // Two or three characters that lie on their side may pass for one.
    if (region.aspect() < 1 / 1.5 && CountCharacters(ReadingOf(region, region.turn)) <= 1) {
      const Text& other = ReadingOf(region, turns.back());
      if (other.score >= kSure && CountCharacters(other) > 1) {
        region.turn = turns.back() & 3;
        return;
      }
    }
    const float against_page = page_turn == 0 ? region.upside_down : 1 - region.upside_down;
    const bool is_disputed = against_page > 0.9F;
    if (turns.size() == 1 || (score >= kSure && !is_disputed)) return;
    const float needed = std::max(score + (is_disputed ? kMargin / 4 : kMargin), kSure - kMargin);
    if (needed < 1 && ReadingOf(region, turns.back()).score > needed)
      region.turn = turns.back() & 3;
  }

  std::vector<Line> InOrder(cv::Point2d direction, float min_score) {
    std::vector<Corners> kept;
    std::vector<Text> texts;
    for (Region& region : regions_) {
      const Text& reading = ReadingOf(region, region.turn);
      if (reading.text.empty() || !(reading.score >= min_score)) continue;
      kept.push_back(Turned(region.corners, region.turn));
      texts.push_back(reading);
    }
    const bool right_to_left =
        2 * std::ranges::count_if(texts, IsRightToLeft, &Text::text) > std::ssize(texts);
    std::vector<Line> lines;
    int64_t row = 0;
    for (const std::vector<size_t>& indices : ReadingOrder(kept, direction, right_to_left)) {
      for (const size_t i : indices)
        lines.push_back({texts[i].text, texts[i].score, ToQuad(kept[i], page_.size()), row});
      ++row;
    }
    return lines;
  }

  const Models& models_;
  const cv::Mat& page_;
  const RunOptions& limits_;
  int thread_count_;
  Threads threads_;
  cv::Point2d axis_;
  std::vector<Region> regions_;
};

OcrOptions Validated(OcrOptions options) {
  Require(!options.det.empty(), "OcrOptions::det is needed: the folder of a text detector");
  Require(!options.rec.empty(), "OcrOptions::rec is needed: the folder of a text recogniser");
  Require(options.min_score >= 0 && options.min_score <= 1,
          "OcrOptions::min_score is {}, expected 0 to 1", options.min_score);
  Require(options.scale >= 0 && options.scale <= 16, "OcrOptions::scale is {}, expected 0 to 16",
          options.scale);
  Require(options.model.fetches.empty(), "OCR takes no fetches");
  options.model.execution.device_outputs = false;
  return options;
}

}  // namespace

struct Ocr::State {
  Models models;
  int threads;
  float min_score;
};

Ocr::Ocr(const OcrOptions& options)
    : state_(std::make_shared<const State>(State{Models(Validated(options)),
                                                 Threads::Resolve(options.model.execution.threads),
                                                 options.min_score})) {}

std::vector<Line> Ocr::Read(const LoDTensor& picture, const RunOptions& options) const {
  const RunOptions limits{.deadline = options.deadline, .stop = options.stop};
  return WithOpenCv([&] {
    const cv::Mat page = PictureMat(picture);
    return PageReader(state_->models, page, limits, state_->threads).Read(state_->min_score);
  });
}

}  // namespace skiff::tasks
