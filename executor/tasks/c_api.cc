#include "skiff/tasks/c_api.h"

#include <functional>

#include "executor/c_api/handles.h"
#include "skiff/data/picture.h"
#include "skiff/tasks/ocr.h"
#include "skiff/tasks/picture.h"
#include "skiff/tasks/predictor.h"

// NOLINTBEGIN(readability-identifier-naming, modernize-avoid-c-arrays): C declares them

struct skiff_task {
  static constexpr char kName[] = "skiff_task";
  const char* tag = kName;
  std::function<skiff::tasks::Result(const skiff::LoDTensor&, const skiff::RunOptions&)> run;
};

struct skiff_result {
  static constexpr char kName[] = "skiff_result";
  const char* tag = kName;
  std::unique_ptr<const skiff::tasks::Result> result;  // The items point into it.
  std::vector<skiff_item> items;
};

// NOLINTEND(readability-identifier-naming, modernize-avoid-c-arrays)

namespace skiff::c_api {
namespace {

std::filesystem::path OptionalPath(const char* path) { return path != nullptr ? path : ""; }

int64_t PixelLimit(int64_t given) { return given != 0 ? given : tasks::kDefaultMaxPixels; }

template <typename Function>
skiff_status CreateTensor(skiff_tensor** out, const Function& make) {
  return Guarded([&] {
    *NotNull(out, "the place for the new handle") = nullptr;
    *out = NewTensor(make());
  });
}

struct ItemList {
  void Add(int64_t id, const std::string& text, float score, const tasks::Quad& corners = {}) {
    items.push_back({id, text.c_str(), score, {}});
    for (size_t i = 0; i < corners.size(); ++i) {
      items.back().corners[2 * i] = corners[i].x;
      items.back().corners[2 * i + 1] = corners[i].y;
    }
  }

  void operator()(const std::vector<tasks::Class>& classes) {
    for (const tasks::Class& item : classes) Add(item.id, item.label, item.score);
  }
  void operator()(const std::vector<tasks::Box>& boxes) {
    for (const tasks::Box& box : boxes) Add(box.id, box.label, box.score, box.corners);
  }
  void operator()(const std::vector<tasks::Line>& lines) {
    for (const tasks::Line& line : lines) Add(line.row, line.text, line.score, line.box);
  }
  void operator()(const tasks::Mask& mask) { (*this)(mask.classes); }
  void operator()(const tasks::Text& text) { Add(0, text.text, text.score); }

  std::vector<skiff_item> items;
};

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

skiff_status skiff_picture_read(const char* file, int64_t max_pixels, skiff_tensor** picture) {
  return CreateTensor(
      picture, [&] { return tasks::ReadPicture(NotNull(file, "file"), PixelLimit(max_pixels)); });
}

skiff_status skiff_picture_decode(const void* bytes, size_t size, int64_t max_pixels,
                                  skiff_tensor** picture) {
  return CreateTensor(picture, [&] {
    return data::DecodePixels(BytesAt(bytes, size, "bytes"),
                              {.max_pixels = PixelLimit(max_pixels)});
  });
}

skiff_status skiff_task_load_predictor(const char* model, const char* config, const char* labels,
                                       const skiff_options* options, skiff_task** task) {
  return Create(task, [&] {
    const tasks::Predictor predictor(NotNull(model, "model"), {.model = OptionsOf(options),
                                                               .config = OptionalPath(config),
                                                               .labels = OptionalPath(labels)});
    return skiff_task{.run = std::bind_front(&tasks::Predictor::Predict, predictor)};
  });
}

skiff_status skiff_task_load_ocr(const char* det, const char* rec, const char* cls,
                                 const char* alphabet, const skiff_options* options,
                                 skiff_task** task) {
  return Create(task, [&] {
    const tasks::Ocr ocr({NotNull(det, "det"), NotNull(rec, "rec"), OptionalPath(cls),
                          OptionalPath(alphabet), OptionsOf(options)});
    return skiff_task{.run = std::bind_front(&tasks::Ocr::Read, ocr)};
  });
}

void skiff_task_destroy(skiff_task* task) { Destroy(task); }

skiff_status skiff_task_run(const skiff_task* task, const skiff_tensor* picture,
                            const skiff_request* request, skiff_result** result) {
  return Create(result, [&] {
    RunOptions limits = request != nullptr ? RunOptionsOf(request) : RunOptions();
    limits.into.clear();
    auto found = std::make_unique<const tasks::Result>(Open(task).run(TensorOf(picture), limits));
    ItemList list;
    std::visit(list, *found);
    return skiff_result{.result = std::move(found), .items = std::move(list.items)};
  });
}

void skiff_result_destroy(skiff_result* result) { Destroy(result); }

skiff_status skiff_result_items(const skiff_result* result, const skiff_item** items,
                                size_t* count) {
  return Guarded([&] {
    *NotNull(items, "items") = Open(result).items.data();
    *NotNull(count, "count") = result->items.size();
  });
}

skiff_status skiff_result_mask(const skiff_result* result, skiff_tensor** mask) {
  return CreateTensor(mask, [&] {
    const auto* found = std::get_if<tasks::Mask>(Open(result).result.get());
    if (found == nullptr) Fail(ErrorKind::kType, "the result is not a mask");
    return found->ids;
  });
}

}  // extern "C"
#pragma GCC visibility pop
}  // namespace skiff::c_api
