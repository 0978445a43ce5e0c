// Real models on examples/page.png, from C++ and C. tests/python/test_ocr.py renders harder pages.

#include "skiff/tasks/ocr.h"

#include <gtest/gtest.h>

#include "skiff/tasks/c_api.h"
#include "skiff/tasks/picture.h"
#include "tests/support.h"

namespace skiff::tasks {
namespace {

constexpr const char* kDet = SKIFF_TEST_MODELS "/ppocr_v4_det";
constexpr const char* kRec = SKIFF_TEST_MODELS "/ppocr_v4_rec";
constexpr const char* kCls = SKIFF_TEST_MODELS "/ppocr_v2_cls";
constexpr const char* kPage = SKIFF_SOURCE_DIR "/examples/page.png";
constexpr const char* kText =
    "Harbour Office\nInvoice 20481\nThe skiff leaves the north pier at noon.\n"
    "Two passengers and one bicycle\nTotal\t47.50\nThank you for sailing with us\n";

LoDTensor TurnedLeft(const LoDTensor& picture) {
  const int64_t height = picture.dims()[0];
  const int64_t width = picture.dims()[1];
  LoDTensor turned(DType::kUint8, {width, height, 3});
  const std::span from = picture.data<uint8_t>();
  const std::span to = turned.data<uint8_t>();
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t x = 0; x < width; ++x)
      std::copy_n(&from[(y * width + x) * 3], 3, &to[((width - 1 - x) * height + y) * 3]);
  }
  return turned;
}

class OcrTest : public testing::Test {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(kRec)) GTEST_SKIP() << "run scripts/test-models";
  }
};

TEST_F(OcrTest, ReadsAPageThatLiesOnItsSide) {
  const LoDTensor page = TurnedLeft(ReadPicture(kPage));
  const std::vector<Line> lines = Ocr({.det = kDet, .rec = kRec, .cls = kCls}).Read(page);
  ASSERT_EQ(PageText(lines), kText);
  // The text runs upwards, and its first line is the leftmost.
  const Quad& box = lines.front().box;
  EXPECT_GT(box[0].y - box[1].y, 100);
  EXPECT_LT(box[3].x, lines.back().box[0].x);
  EXPECT_NE(Elements<uint8_t>(Draw(page, lines)), Elements<uint8_t>(page));
}

TEST_F(OcrTest, FindsNothingInBlankPicturesAndStopsInTime) {
  const Ocr ocr({.det = kDet, .rec = kRec});
  for (const Dims& dims : {Dims{1, 1, 3}, Dims{1, 300, 3}, Dims{40, 50, 3}})
    EXPECT_TRUE(ocr.Read(LoDTensor::From(dims, std::vector<uint8_t>(Numel(dims), 255))).empty());
  EXPECT_TRUE(Throws(ErrorKind::kDeadline, "deadline", [&] {
    ocr.Read(ReadPicture(kPage), {.deadline = std::chrono::steady_clock::now()});
  }));
}

TEST_F(OcrTest, RefusesModelsInTheWrongPlaces) {
  const auto refuses = [](const OcrOptions& options, const char* cause) {
    return Throws(ErrorKind::kValue, cause, [&] { const Ocr ocr(options); });
  };
  EXPECT_TRUE(refuses({.det = kCls, .rec = kRec}, "OcrOptions::det is not a text detector"));
  EXPECT_TRUE(refuses({.det = kDet, .rec = kDet}, "a recogniser gives"));
  EXPECT_TRUE(refuses(
      {.det = kDet, .rec = kRec, .alphabet = SKIFF_SOURCE_DIR "/tests/python/requirements.txt"},
      "the recogniser's 6625 classes take 6623"));
}

TEST_F(OcrTest, ReadsFromC) {
  skiff_task* task = nullptr;
  skiff_tensor* picture = nullptr;
  skiff_result* result = nullptr;
  EXPECT_EQ(skiff_task_load_predictor(kDet, nullptr, nullptr, nullptr, &task),
            SKIFF_ERROR_NOT_FOUND);
  EXPECT_EQ(skiff_picture_read(kPage, 100, &picture), SKIFF_ERROR_MEMORY);
  EXPECT_EQ(skiff_picture_decode("GIF89a", 6, 0, &picture), SKIFF_ERROR_FORMAT);
  ASSERT_EQ(skiff_task_load_ocr(kDet, kRec, nullptr, nullptr, nullptr, &task), SKIFF_OK);
  ASSERT_EQ(skiff_picture_read(kPage, 0, &picture), SKIFF_OK);
  EXPECT_EQ(skiff_task_run(task, nullptr, nullptr, &result), SKIFF_ERROR_VALUE);
  ASSERT_EQ(skiff_task_run(task, picture, nullptr, &result), SKIFF_OK) << skiff_last_error();
  skiff_task_destroy(task);
  skiff_tensor_destroy(picture);

  const skiff_item* items = nullptr;
  size_t count = 0;
  ASSERT_EQ(skiff_result_items(result, &items, &count), SKIFF_OK);
  ASSERT_EQ(count, 7);
  EXPECT_STREQ(items[5].text, "47.50");
  EXPECT_EQ(items[5].id, items[4].id);
  EXPECT_GT(items[5].corners[0], items[4].corners[2]);
  EXPECT_NE(skiff_result_mask(result, &picture), SKIFF_OK);
  skiff_result_destroy(result);
}

}  // namespace
}  // namespace skiff::tasks
