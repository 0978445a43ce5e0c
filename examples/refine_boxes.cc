// Box refinement, as trackers do it. A small network learns to predict how well a box fits the
// shape in a picture (their intersection over union, IoU). prroi_pool has a gradient for the box
// itself, so a rough box can then climb that prediction.

#include <algorithm>
#include <cmath>

#include "support/example.h"
#include "support/sheet.h"

namespace example {
namespace {

using namespace skiff;  // NOLINT(google-build-using-namespace)

constexpr int kSide = 48;
constexpr int kSteps = 2000;

using Box = std::array<float, 4>;  // x1, y1, x2, y2

float IoU(std::span<const float> a, std::span<const float> b) {
  const auto overlap = [&](int i) {
    return std::max(0.0f, std::min(a[i + 2], b[i + 2]) - std::max(a[i], b[i]));
  };
  const auto area = [](auto box) { return (box[2] - box[0]) * (box[3] - box[1]); };
  return overlap(0) * overlap(1) / (area(a) + area(b) - overlap(0) * overlap(1));
}

// Paints a diamond, an ellipse or a rectangle on a noisy ground, and returns its box.
Box PaintShape(Random& random, std::span<float> rgb) {
  const float rx = random.Between(6, 15);
  const float ry = random.Between(6, 15);
  const float cx = random.Between(rx + 2, kSide - 3 - rx);
  const float cy = random.Between(ry + 2, kSide - 3 - ry);
  const int64_t kind = random.Below(3);
  for (int c = 0; c < 3; ++c) {
    const float ground = random.Between(0.1f, 0.4f);
    const float colour = random.Between(0.3f, 0.9f);
    for (int i = 0; i < kSide * kSide; ++i) {
      const int row = i / kSide;
      const float u = std::abs(static_cast<float>(i % kSide) - cx) / rx;
      const float v = std::abs(static_cast<float>(row) - cy) / ry;
      const bool inside = (kind == 0 ? u + v : (kind == 1 ? u * u + v * v : std::max(u, v))) < 1;
      rgb[c * kSide * kSide + i] = (inside ? colour : ground) + random.Between(-0.1f, 0.1f);
    }
  }
  return {cx - rx, cy - ry, cx + rx, cy + ry};
}

struct Scenes {
  Feeds feeds;
  std::vector<Box> truth;  // for each picture
};

// Each edge of a box is off by up to `most` of the shape's size. The first box of a picture takes
// all of that range, and each later one less.
Scenes MakeScenes(Random& random, int64_t pictures, int boxes_each, float most) {
  LoDTensor images(DType::kFloat32, {pictures, 3, kSide, kSide});
  const int64_t image_size = images.numel() / pictures;
  std::vector<Box> truths;
  std::vector<float> boxes;
  std::vector<float> ious;
  for (int64_t n = 0; n < pictures; ++n) {
    const Box truth = truths.emplace_back(
        PaintShape(random, images.data<float>().subspan(n * image_size, image_size)));
    for (int k = boxes_each; k > 0; --k) {
      const float range = most * static_cast<float>(k) / static_cast<float>(boxes_each);
      for (int i = 0; i < 4; ++i) {
        boxes.push_back(truth[i] +
                        random.Between(-range, range) * (truth[i % 2 + 2] - truth[i % 2]));
      }
      ious.push_back(IoU(truth, std::span(boxes).last(4)));
    }
  }
  const LoD::Level lengths(pictures, boxes_each);
  return {{{"images", images},
           {"boxes", LoDTensor::From({std::ssize(ious), 4}, boxes).WithLengths(lengths)},
           {"iou", LoDTensor::From({std::ssize(ious), 1}, ious)}},
          truths};
}

// Each edge's distance from the opposite one, with its sign.
Variable Extents(const Variable& boxes) {
  return boxes - layers::Concat(
                     {layers::Slice(boxes, {1}, {2}, {4}), layers::Slice(boxes, {1}, {0}, {2})}, 1);
}

Variable PredictIoU(const Variable& images, const Variable& boxes) {
  Variable x = layers::Relu(nn::Conv2d(images - 0.4f, 16, 3, {.stride = 2, .padding = 1}));
  x = layers::Relu(nn::Conv2d(x, 32, 3, {.stride = 2, .padding = 1}));
  x = nn::Conv2d(x, 32, 3, {.padding = 1});
  // reorg moves channels into 2 × 2 blocks of pixels, which gives the boxes a finer map.
  x = layers::Reshape(layers::Reorg(x, 2), {-1, 8, kSide / 2, kSide / 2});
  // A box is pooled with a margin, to see what sticks out of it.
  x = layers::PrRoiPool(x, boxes + Extents(boxes) * 0.3f,
                        {.spatial_scale = 0.5f, .pooled_height = 6, .pooled_width = 6});
  return nn::Fc(layers::Swish(nn::Fc(layers::Swish(nn::Fc(x, 128)), 64)), 1);
}

double MeanIoU(const LoDTensor& boxes, const std::vector<Box>& truth) {
  double sum = 0;
  for (size_t i = 0; i < truth.size(); ++i)
    sum += IoU(truth[i], boxes.data<float>().subspan(4 * i, 4));
  return sum / static_cast<double>(truth.size());
}

}  // namespace

bool Run(const std::filesystem::path& picture) {
  Program main;
  Program startup;
  Builder net(main, startup);
  const Variable boxes = net.Data("boxes", {-1, 4}, {.lod_level = 1});
  const Variable predicted = PredictIoU(net.Data("images", {-1, 3, kSide, kSide}), boxes);

  // One step of ascent is part of the program too. Its length grows with the box.
  const Variable slope = Gradients({predicted}, {boxes}).front();
  const Variable better = boxes + slope * layers::Square(Extents(boxes)) * 0.02f;

  const Variable loss = layers::Mean(layers::SquaredError(predicted, net.Data("iou", {-1, 1})));
  Adam(CosineDecay(3e-3f, kSteps)).Minimize(loss);
  Trainer trainer(main, startup, loss);
  Random random(1);
  Train(trainer, kSteps, [&] { return MakeScenes(random, 16, 16, 0.45f).feeds; });

  const Model refiner(main, trainer.scope(), {.fetches = {better}});
  auto [unseen, truth] = MakeScenes(random, 500, 1, 0.35f);
  const LoDTensor rough = unseen["boxes"];
  for (int i = 0; i < 20; ++i) unseen["boxes"] = refiner.Run(unseen).front();
  const LoDTensor& refined = unseen["boxes"];

  Sheet sheet(3, 6, 3 * kSide);
  for (int i = 0; i < 3 * 6; ++i) {
    sheet.Draw(i, unseen["images"], i);
    sheet.Outline(i, rough.data<float>().subspan(size_t{4} * i), kSide, {255, 70, 70});
    sheet.Outline(i, refined.data<float>().subspan(size_t{4} * i), kSide, {255, 255, 255});
  }
  sheet.Save(picture);

  const double before = MeanIoU(rough, truth);
  const double after = MeanIoU(refined, truth);
  fmt::print("Mean IoU on {} unseen pictures: {:.3f} before refinement, {:.3f} after.\n",
             truth.size(), before, after);
  fmt::print("{} shows rough boxes in red, and refined ones in white.\n", picture.string());
  return after >= before + 0.15;
}

}  // namespace example
