// What skiff/tasks.py calls. The documentation is there.

#include "python/src/arrays.h"
#include "python/src/interrupt.h"
#include "python/src/program.h"
#include "python/src/results.h"
#include "skiff/data/picture.h"
#include "skiff/tasks/ocr.h"
#include "skiff/tasks/picture.h"
#include "skiff/tasks/predictor.h"

namespace skiff::python {
namespace {

using Path = std::filesystem::path;

ModelOptions TaskModelOptions(int threads, const std::string& precision, const std::string& place) {
  return {.place = ParsePlace(place),
          .execution = {.threads = threads, .precision = ParsePrecision(precision)}};
}

Array ReadPicture(const std::variant<nb::bytes, Path>& source, int64_t max_pixels) {
  const auto* bytes = std::get_if<nb::bytes>(&source);
  const std::string_view view = bytes != nullptr ? View(*bytes) : "";
  return ToArray(WithoutGil([&] {
    return bytes != nullptr ? data::DecodePixels(view, {.max_pixels = max_pixels})
                            : tasks::ReadPicture(std::get<Path>(source), max_pixels);
  }));
}

void BindOcr(nb::module_& m) {
  const auto init = [](tasks::Ocr* self, const Path& det, const Path& rec,
                       const std::optional<Path>& cls, const std::optional<Path>& alphabet,
                       float min_score, double scale, int threads, const std::string& precision,
                       const std::string& place) {
    for (const Path& model : {det, rec, cls.value_or(det)}) LocateModel(model);
    const tasks::OcrOptions options{det,
                                    rec,
                                    cls.value_or(""),
                                    alphabet.value_or(""),
                                    TaskModelOptions(threads, precision, place),
                                    min_score,
                                    scale};
    new (self) tasks::Ocr(WithoutGil([&] { return tasks::Ocr(options); }));
  };
  const auto read = [](const tasks::Ocr& ocr, nb::handle array, std::optional<double> timeout) {
    const LoDTensor picture = ToTensor(array);
    return nb::borrow<nb::any>(ToPython(RunInterruptibly(
        timeout, [&](const RunOptions& options) { return ocr.Read(picture, options); })));
  };
  nb::class_<tasks::Ocr>(m, "Ocr")
      .def("__init__", init, "det"_a, "rec"_a, "cls"_a.none(), "alphabet"_a.none(), "min_score"_a,
           "scale"_a, "threads"_a, "precision"_a, "place"_a)
      .def("read", read, "picture"_a, "timeout"_a.none());
}

void BindPredictor(nb::module_& m) {
  const auto describe = [](tasks::Preprocessing* self, const std::string& task, int64_t width,
                           int64_t height, const std::vector<float>& mean,
                           const std::vector<float>& stddev, std::optional<bool> bgr) {
    new (self) tasks::Preprocessing{tasks::ParseTask(task), width, height, mean, stddev, bgr};
  };
  nb::class_<tasks::Preprocessing>(m, "Preprocessing", R"(Stands in for a toolkit's file.

Args:
    task: "classes", "boxes", "mask", "text" or "text_boxes".
    width, height: what the picture is stretched to. 0 is the size that the model declares.
    mean, stddev: one value or three, for pixels from 0 to 1 in the model's channel order.
    bgr: whether that order is blue, green, red. The default is true for text alone.)")
      .def("__init__", describe, "task"_a, nb::kw_only(), "width"_a = 0, "height"_a = 0,
           "mean"_a = nb::tuple(), "stddev"_a = nb::tuple(), "bgr"_a = nb::none());

  const auto init = [](tasks::Predictor* self, const Path& model, const std::optional<Path>& config,
                       const std::optional<tasks::Preprocessing>& preprocessing,
                       const std::optional<Path>& labels, std::optional<int64_t> top_k,
                       std::optional<float> threshold, int threads, const std::string& precision,
                       const std::string& place) {
    LocateModel(model);
    const tasks::PredictorOptions options{TaskModelOptions(threads, precision, place),
                                          config.value_or(""),
                                          preprocessing,
                                          labels.value_or(""),
                                          top_k,
                                          threshold};
    new (self) tasks::Predictor(WithoutGil([&] { return tasks::Predictor(model, options); }));
  };
  const auto predict = [](const tasks::Predictor& predictor, nb::handle array,
                          std::optional<double> timeout) {
    const LoDTensor picture = ToTensor(array);
    return nb::borrow<nb::any>(ToPython(RunInterruptibly(
        timeout, [&](const RunOptions& options) { return predictor.Predict(picture, options); })));
  };
  const auto prepare = [](const tasks::Predictor& predictor, nb::handle array) {
    const LoDTensor picture = ToTensor(array);
    ArraysByName arrays;
    for (const auto& [name, feed] : WithoutGil([&] { return predictor.Prepare(picture).feeds; }))
      arrays[nb::cast(name)] = ToArray(feed);
    return arrays;
  };
  nb::class_<tasks::Predictor>(m, "Predictor")
      .def("__init__", init, "model"_a, "config"_a.none(), "preprocessing"_a.none(),
           "labels"_a.none(), "top_k"_a.none(), "threshold"_a.none(), "threads"_a, "precision"_a,
           "place"_a)
      .def("predict", predict, "picture"_a, "timeout"_a.none())
      .def("prepare", prepare, "picture"_a)
      .def_prop_ro("task",
                   [](const tasks::Predictor& self) { return tasks::ToString(self.task()); })
      .def_prop_ro("labels", &tasks::Predictor::labels);
}

}  // namespace

void BindTasks(nb::module_& m) {
  BindOcr(m);
  BindPredictor(m);
  m.attr("MAX_PIXELS") = tasks::kDefaultMaxPixels;
  m.def("read_picture", ReadPicture, "source"_a, "max_pixels"_a);
  m.def(
      "draw",
      [](nb::handle picture, nb::handle result) {
        return ToArray(tasks::Draw(ToTensor(picture), ToResult(result)));
      },
      "picture"_a, "result"_a);
  m.def(
      "page_text",
      [](nb::handle lines) {
        const tasks::Result result = ToResult(lines);
        const auto* page = std::get_if<std::vector<tasks::Line>>(&result);
        if (page == nullptr) Fail(ErrorKind::kType, "expected the lines that Ocr.read returns");
        return tasks::PageText(*page);
      },
      "lines"_a);
}

}  // namespace skiff::python
