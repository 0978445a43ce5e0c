// Moving proposals to and from the levels of a feature pyramid.

#include "operators/detection/family.h"
#include "operators/detection/images.h"
#include "operators/detection/suppression.h"

namespace skiff::ops {
namespace {

struct Distribute {
  int64_t min_level, max_level, refer_level, refer_scale;
  bool pixel_offset;

  int64_t levels() const { return max_level - min_level + 1; }

  // Returns a box's level, counted from the lowest. The level rises by one when its side doubles.
  template <typename T>
  int64_t LevelOf(const Box<T>& box) const {
    const T side = std::sqrt(box.Area(pixel_offset ? 1 : 0));
    const T steps = std::log2(side / static_cast<T>(refer_scale) + static_cast<T>(1e-6));
    const auto level = Saturate<int64_t>(std::floor(steps + static_cast<T>(refer_level)));
    return std::clamp(level, min_level, max_level) - min_level;
  }
};

void InferDistribute(const Distribute& attrs, InferContext& ctx) {
  const Operand& boxes = ctx.In("FpnRois");
  RequireShape(boxes, {Dim(), 4});
  Require(attrs.levels() > 0, "max_level is {}, below min_level {}", attrs.max_level,
          attrs.min_level);
  for (int64_t level = 0; level < attrs.levels(); ++level) {
    ctx.Output("MultiFpnRois", RowsByImage(boxes.dtype, 4));
    ctx.Output("MultiLevelRoIsNum", {DType::kInt32, {Dim()}});
  }
  ctx.Output("RestoreIndex", {DType::kInt32, {boxes.dim(0), 1}});
}

void ComputeDistribute(const Distribute& attrs, ComputeContext& ctx) {
  const Operand& boxes = ctx.In("FpnRois");
  const LoD::Level firsts = ImageOffsets(boxes, ctx.In("RoisNum"));
  std::vector<int32_t> restore(static_cast<size_t>(boxes.size(0)));
  int32_t placed = 0;
  Visit(kFloats, boxes.dtype, [&]<typename T>() {
    const T* corners = boxes.value->data<T>().data();
    for (int64_t level = 0; level < attrs.levels(); ++level) {
      std::vector<T> rows;
      LoD::Level offsets = {0};
      for (size_t image = 0; image + 1 < firsts.size(); ++image) {
        for (int64_t i = firsts[image]; i < firsts[image + 1]; ++i) {
          if (attrs.LevelOf(Box<T>::At(corners + 4 * i)) != level) continue;
          rows.insert(rows.end(), corners + 4 * i, corners + 4 * (i + 1));
          restore[static_cast<size_t>(i)] = placed++;
        }
        offsets.push_back(std::ssize(rows) / 4);
      }
      ctx.Output("MultiFpnRois", RowsOf(rows, 4, offsets));
      ctx.Output("MultiLevelRoIsNum", CountsOf(offsets));
    }
  });
  ctx.Output("RestoreIndex", LoDTensor::From({boxes.size(0), 1}, restore));
}

struct Collect {
  int64_t max_count;
};

void InferCollect(const Collect& /*attrs*/, InferContext& ctx) {
  const std::span<const Operand> boxes = ctx.InList("MultiLevelRois");
  const std::span<const Operand> scores = ctx.InList("MultiLevelScores");
  const size_t counts = ctx.InList("MultiLevelRoIsNum").size();
  Require(scores.size() == boxes.size() && (counts == 0 || counts == boxes.size()),
          "MultiLevelRois has {} levels, but MultiLevelScores has {} and MultiLevelRoIsNum {}",
          boxes.size(), scores.size(), counts);
  for (size_t level = 0; level < boxes.size(); ++level) {
    RequireShape(boxes[level], {Dim(), 4});
    RequireShape(scores[level], {boxes[level].dim(0), 1});
  }
  ctx.Output("FpnRois", RowsByImage(boxes.front().dtype, 4));
  ctx.Output("RoisNum", {DType::kInt32, {Dim()}});
}

template <typename T>
void ComputeCollectOf(const Collect& attrs, ComputeContext& ctx) {
  const std::span<const Operand> counts = ctx.InList("MultiLevelRoIsNum");
  struct Origin {
    size_t image;
    const T* corners;
  };
  std::vector<Origin> origins;
  std::vector<Candidate<T>> ranked;
  LoD::Level lengths;
  for (size_t level = 0; const Operand& boxes : ctx.InList("MultiLevelRois")) {
    const Operand& scores = ctx.InList("MultiLevelScores")[level];
    const LoD::Level firsts = ImageOffsets(scores, counts.empty() ? Operand() : counts[level]);
    if (level++ == 0) lengths.resize(firsts.size() - 1);
    Require(firsts.size() - 1 == lengths.size(),
            "{} covers {} images, but the first level covers {}", scores, firsts.size() - 1,
            lengths.size());
    for (size_t image = 0; image < lengths.size(); ++image) {
      for (int64_t i = firsts[image]; i < firsts[image + 1]; ++i) {
        ranked.push_back({scores.value->data<T>()[static_cast<size_t>(i)], std::ssize(origins)});
        origins.push_back({image, boxes.value->data<T>().data() + 4 * i});
      }
    }
  }
  KeepBest(ranked, attrs.max_count);

  std::vector<Origin> best;
  best.reserve(ranked.size());
  for (const Candidate<T>& candidate : ranked)
    best.push_back(origins[static_cast<size_t>(candidate.index)]);
  std::ranges::stable_sort(best, {}, &Origin::image);
  std::vector<T> rows;
  for (const auto& [image, corners] : best) {
    rows.insert(rows.end(), corners, corners + 4);
    ++lengths[image];
  }
  const LoD::Level offsets = LoD::FromLengths({lengths}).offsets().front();
  ctx.Output("FpnRois", RowsOf(rows, 4, offsets));
  ctx.Output("RoisNum", CountsOf(offsets));
}

void ComputeCollect(const Collect& attrs, ComputeContext& ctx) {
  Visit(kFloats, ctx.In("MultiLevelRois").dtype,
        [&]<typename T>() { ComputeCollectOf<T>(attrs, ctx); });
}

}  // namespace

void RegisterFpn(OpRegistry& ops) {
  ops.Define<Distribute>("distribute_fpn_proposals",
                         "Sorts boxes into levels: refer_level for a side of refer_scale, and one "
                         "more for each doubling. RestoreIndex is where each box is in the levels "
                         "put end to end.")
      .Types(kFloats)
      .In("FpnRois", {.rank = 2})
      .In("RoisNum", kCounts)
      .Out("MultiFpnRois", {.list = true})
      .Out("RestoreIndex", {.types = Types<int32_t>{}, .optional = true})
      .Out("MultiLevelRoIsNum", kCountsList)
      .Attr("min_level", &Distribute::min_level, kRequired, Between(0, 63))
      .Attr("max_level", &Distribute::max_level, kRequired, Between(0, 63))
      .Attr("refer_level", &Distribute::refer_level, kRequired)
      .Attr("refer_scale", &Distribute::refer_scale, kRequired, AtLeast(1))
      .Attr("pixel_offset", &Distribute::pixel_offset, true)
      .Infer(InferDistribute)
      .Compute(ComputeDistribute);

  ops.Define<Collect>("collect_fpn_proposals",
                      "The post_nms_topN best boxes of all levels and images together, by image "
                      "and then by score.")
      .Types(kFloats)
      .In("MultiLevelRois", {.list = true})
      .In("MultiLevelScores", {.list = true})
      .In("MultiLevelRoIsNum", kCountsList)
      .Out("FpnRois")
      .Out("RoisNum", kCounts)
      .Attr("post_nms_topN", &Collect::max_count, kRequired, AtLeast(0))
      .Infer(InferCollect)
      .Compute(ComputeCollect);
}

}  // namespace skiff::ops
