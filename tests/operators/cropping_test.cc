// Cropping, and cutting signals and images into windows and adding those up again.

#include "tests/operators/cases.h"

namespace skiff::op_test {
namespace {

TEST(Crop, TakesItsBoundsFromAttributesOrTensors) {
  const LoDTensor x = Counting({2, 3, 4});
  const LoDTensor part =
      Tabulate(kF32, {2, 2, 2}, [&](const Dims& i) { return At(x, {i[0], i[1] + 1, i[2] + 1}); });
  const LoDTensor offsets = Vector({0, 1, 1}, kI32);
  ExpectOut("crop", {{"X", x}}, {{"shape", Ints{-1, 2, 2}}, {"offsets", Ints{0, 1, 1}}}, part);
  ExpectOut("crop", {{"X", x}, {"Y", part}, {"Offsets", offsets}}, {}, part);
  ExpectOut("crop_tensor", {{"X", x}, {"Shape", Vector({2, -1, 2}, kI64)}, {"Offsets", offsets}},
            {}, part);
  ExpectOut("crop_tensor",
            {{"X", Counting({4})},
             {"ShapeTensor", Vector({2}, kI32)},
             {"OffsetsTensor", Vector({1}, kI32)}},
            {{"shape", Ints{3}}}, Vector({2, 3}));
  ExpectRefused("crop", {{"X", x}}, {{"shape", Ints{2, 3, 4}}, {"offsets", Ints{0, 1, 0}}},
                "does not hold a part of [2, 3, 4]");
  ExpectRefused("crop", {{"X", x}}, {{"shape", Ints{1, 1, 1}}, {"offsets", Ints{0}}},
                "the offsets are [0]");
}

TEST(Crop, IsANegativePadding) {
  ExpectOut("pad", {{"X", Counting({3})}}, {{"paddings", Ints{-1, 1}}}, Vector({2, 3, 0}));
  ExpectOut("pad2d", {{"X", Row({1, 2, 3})}},
            {{"paddings", Ints{0, 0, -1, 2}}, {"mode", "reflect"}}, Row({2, 3, 2, 1}));
}

TEST(PadConstantLike, FillsUpToTheShapeOfX) {
  ExpectOut("pad_constant_like", {{"X", Zeros({2, 3})}, {"Y", Counting({1, 2})}},
            {{"pad_value", 7.0f}}, Tensor({2, 3}, {1, 2, 7, 7, 7, 7}));
  ExpectRefused("pad_constant_like", {{"X", Zeros({2, 1})}, {"Y", Zeros({1, 2})}}, {},
                "does not fit");
}

TEST(Frame, CutsEitherEndAndDropsTheRest) {
  const Attrs last = {{"frame_length", 3}, {"hop_length", 2}};
  const Attrs first = {last[0], last[1], {"axis", 0}};
  ExpectOut("frame", {{"X", Counting({6})}}, last, Tensor({3, 2}, {1, 3, 2, 4, 3, 5}));
  ExpectOut("frame", {{"X", Counting({5, 2})}}, first,
            Tensor({2, 3, 2}, {1, 2, 3, 4, 5, 6, 5, 6, 7, 8, 9, 10}));
  ExpectRefused("frame", {{"X", Counting({2})}}, last, "too short for a frame_length of 3");
}

TEST(OverlapAdd, AddsOverlapsAndLeavesGaps) {
  ExpectOut("overlap_add", {{"X", Counting({2, 3, 2})}}, {{"hop_length", 2}},
            Tensor({2, 5}, {1, 3, 5 + 2, 4, 6, 7, 9, 11 + 8, 10, 12}));
  ExpectOut("overlap_add", {{"X", Counting({2, 2}, kI64)}}, {{"hop_length", 3}, {"axis", 0}},
            Vector({1, 2, 0, 3, 4}, kI64));
  ExpectRefused("overlap_add", {{"X", Counting({2})}}, {{"hop_length", 1}}, "rank 2 or more");
}

TEST(Fold, AddsEachTapToItsPixel) {
  // There are 3 × 2 windows of 2 × 2 taps, whose rows are 2 apart.
  const LoDTensor x = RandomTensor(kF32, {1, 8, 6});
  const LoDTensor images = Tabulate(kF32, {1, 2, 4, 3}, [&](const Dims& i) {
    double sum = 0;
    for (int64_t tap = 0; tap < 4; ++tap) {
      for (int64_t window = 0; window < 6; ++window) {
        const bool hits = window / 2 - 1 + tap / 2 * 2 == i[2] && window % 2 * 2 + tap % 2 == i[3];
        if (hits) sum += At(x, {0, i[1] * 4 + tap, window});
      }
    }
    return sum;
  });
  const Attrs attrs = {{"output_sizes", Ints{4, 3}},
                       {"kernel_sizes", Ints{2, 2}},
                       {"strides", Ints{1, 2}},
                       {"paddings", Ints{1, 0, 0, 1}},
                       {"dilations", Ints{2, 1}}};
  ExpectOutput({"fold", {{"X", x}}, attrs, {{"Y", images}}});
  ExpectRefused("fold", {{"X", Zeros({1, 8, 5})}}, attrs, "4 taps, 6 windows");
}

}  // namespace
}  // namespace skiff::op_test
