#include "skiff/train/loss_curve.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "executor/data/text.h"

namespace skiff::train {
namespace {

// The plot has about one point for each pixel of its width.
constexpr size_t kMaxGroups = 600;

// The frame of the plot, in a picture of 740 × 400.
constexpr double kLeft = 70, kRight = 690, kTop = 50, kBottom = 350;

std::string EscapeXml(std::string_view text) {
  std::string escaped;
  for (const char c : Printable(text)) {
    escaped += c == '<' ? "&lt;" : c == '>' ? "&gt;" : c == '&' ? "&amp;" : std::string(1, c);
  }
  return escaped;
}

// A range that starts and ends on ticks, which are 1, 2 or 5 times a power of ten apart.
class Axis {
 public:
  Axis(double low, double high, double min_spacing) {
    const double rough = std::max((high > low ? high - low : 1) / 8, min_spacing);
    const double power = std::pow(10, std::floor(std::log10(rough)));
    for (const double factor : {10, 5, 2, 1}) {
      if (factor * power >= rough) spacing_ = factor * power;
    }
    first_ = std::floor(low / spacing_);
    intervals_ = std::max(1.0, std::ceil(high / spacing_) - first_);
  }

  std::vector<double> Ticks() const {
    std::vector<double> ticks;
    for (int i = 0; i <= intervals_; ++i) ticks.push_back((first_ + i) * spacing_);
    return ticks;
  }

  double Place(double value, double start, double end) const {
    return std::lerp(start, end, (value / spacing_ - first_) / intervals_);
  }

 private:
  double spacing_ = 1, first_, intervals_;
};

std::string Text(double x, double y, std::string_view anchor, std::string_view text) {
  return fmt::format("<text x='{:.1f}' y='{:.1f}' text-anchor='{}'>{}</text>\n", x, y, anchor,
                     EscapeXml(text));
}

// Its scale is on the right.
std::string DrawMetric(const Metric& metric, const Axis& steps) {
  if (metric.points.empty()) return "";
  std::string svg = "<g fill='#c4570f'>\n" + Text(kRight, kTop - 22, "end", metric.name);
  for (int percent = 0; percent <= 100; percent += 25)
    svg += Text(kRight + 8, std::lerp(kBottom, kTop, percent / 100.0) + 4, "start",
                fmt::format("{}%", percent));
  svg += "</g>\n<polyline fill='none' stroke='#c4570f' stroke-width='2' points='";
  for (const auto& [step, value] : metric.points)
    svg += fmt::format("{:.1f},{:.1f} ", steps.Place(static_cast<double>(step), kLeft, kRight),
                       std::lerp(kBottom, kTop, value));
  return svg + "'/>\n";
}

}  // namespace

void LossCurve::Group::Add(const Group& other) {
  steps += other.steps;
  losses += other.losses;
  count += other.count;
}

void LossCurve::Add(int64_t step, double loss) {
  if (groups_.size() == kMaxGroups && groups_.back().count == group_size_) {
    for (size_t i = 0; i < kMaxGroups / 2; ++i) {
      groups_[i] = groups_[2 * i];
      groups_[i].Add(groups_[2 * i + 1]);
    }
    groups_.resize(kMaxGroups / 2);
    group_size_ *= 2;
  }
  if (groups_.empty() || groups_.back().count == group_size_) groups_.emplace_back();
  // The bound keeps sums and ranges finite, even for the largest losses of a float64 model.
  groups_.back().Add({static_cast<double>(step), std::clamp(loss, -1e200, 1e200), 1});
  last_step_ = step;
}

std::string LossCurve::ToSvg(std::string_view title, const Metric& metric) const {
  double lowest = 0;
  double highest = 0;
  for (const Group& group : groups_) {
    lowest = std::min(lowest, group.loss());
    highest = std::max(highest, group.loss());
  }
  const Axis steps(0, static_cast<double>(last_step_), 1);
  const Axis losses(lowest, highest, 1e-200);

  std::string svg =
      "<svg xmlns='http://www.w3.org/2000/svg' width='740' height='400' viewBox='0 0 740 400' "
      "font-family='sans-serif' font-size='13' fill='#333'>\n"
      "<rect width='740' height='400' fill='white'/>\n";
  svg += Text(kLeft, kTop - 22, "start", title);
  for (const double tick : losses.Ticks()) {
    const double y = losses.Place(tick, kBottom, kTop);
    svg += fmt::format("<path d='M{} {:.1f}H{}' stroke='#ddd'/>\n", kLeft, y, kRight);
    svg += Text(kLeft - 8, y + 4, "end", fmt::format("{:.4g}", tick));
  }
  for (const double tick : steps.Ticks()) {
    svg +=
        Text(steps.Place(tick, kLeft, kRight), kBottom + 20, "middle", fmt::format("{:.0f}", tick));
  }
  svg += Text((kLeft + kRight) / 2, kBottom + 40, "middle",
              group_size_ == 1 ? "step" : fmt::format("step (means of {})", group_size_));

  svg += "<polyline fill='none' stroke='#1f6fb2' stroke-width='1.5' points='";
  for (const Group& group : groups_) {
    svg += fmt::format("{:.1f},{:.1f} ", steps.Place(group.step(), kLeft, kRight),
                       losses.Place(group.loss(), kBottom, kTop));
  }
  return svg + "'/>\n" + DrawMetric(metric, steps) + "</svg>\n";
}

}  // namespace skiff::train
