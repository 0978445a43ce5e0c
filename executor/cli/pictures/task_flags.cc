#include "pictures/task_flags.h"

#include <algorithm>

#include "flags.h"
#include "framework/check.h"
#include "skiff/memory.h"
#include "skiff/threads.h"
#include "text.h"

namespace skiff::cli {
namespace {

// Unlike `Model::Load`, it obeys --params and --random_weights, and names them in its errors.
Model LoadTaskModel(const std::filesystem::path& path, const ModelOptions& options) {
  return LoadModel(OpenModelFromFlags(std::array{path.string()}), options,
                   RandomWeightsFromFlags());
}

template <typename T>
std::optional<T> OptionalNumber(const char* flag) {
  const std::string text = FlagValue(flag);
  if (text.empty()) return std::nullopt;
  const std::optional<T> number = ParseNumber<T>(text);
  if (!number)
    Fail("--{} is \"{}\", expected a {}number", flag, text, std::is_integral_v<T> ? "whole " : "");
  return number;
}

std::optional<tasks::Preprocessing> PreprocessingFromFlags() {
  if (FLAGS_task.empty()) {
    for (const char* flag : {"size", "mean", "std", "order"})
      Require(!IsGiven(flag), "--{} needs --task, which replaces all of the toolkit's file", flag);
    return std::nullopt;
  }
  tasks::Preprocessing given{.task = Within("--task", [] { return tasks::ParseTask(FLAGS_task); }),
                             .mean = ParseNumbers("--mean", FLAGS_mean),
                             .stddev = ParseNumbers("--std", FLAGS_std)};
  if (const std::vector<std::string_view> sides = Split(FLAGS_size, 'x'); !sides.empty()) {
    given.width = ParseNumber<int64_t>(sides.front()).value_or(0);
    given.height = ParseNumber<int64_t>(sides.back()).value_or(0);
    Require(sides.size() <= 2 && std::min(given.width, given.height) > 0,
            "--size is \"{}\", expected a width and a height such as 640x480", FLAGS_size);
  }
  if (const std::string order = Lowercase(FLAGS_order); !order.empty()) {
    Require(order == "rgb" || order == "bgr", "--order is \"{}\", expected rgb or bgr",
            FLAGS_order);
    given.bgr = order == "bgr";
  }
  return given;
}

}  // namespace

tasks::OcrOptions OcrOptionsFromFlags() {
  return {.det = FLAGS_det,
          .rec = FLAGS_rec,
          .cls = FLAGS_cls,
          .alphabet = FLAGS_alphabet,
          .model = {.place = PlaceFromFlags(), .execution = ExecutionFromFlags()},
          .min_score = static_cast<float>(FLAGS_min_score),
          .scale = FLAGS_det_scale,
          .load = LoadTaskModel};
}

tasks::PredictorOptions PredictorOptionsFromFlags() {
  return {.model = {.place = PlaceFromFlags(), .execution = ExecutionFromFlags()},
          .config = FLAGS_config,
          .preprocessing = PreprocessingFromFlags(),
          .labels = FLAGS_labels.empty() ? FLAGS_alphabet : FLAGS_labels,
          .top_k = OptionalNumber<int64_t>("top_k"),
          .threshold = OptionalNumber<float>("threshold"),
          .load = LoadTaskModel};
}

Job JobFromFlags(Arguments pictures) {
  Require(!pictures.empty(), "a PICTURE is needed: a file, or a folder of them");
  Require(FLAGS_max_pixels >= 1, "--max_pixels is {}, expected at least 1", FLAGS_max_pixels);
  Job job{.pictures = ListPictures(pictures, FLAGS_out),
          .max_pixels = FLAGS_max_pixels,
          .json = FLAGS_json};
  // Whole pictures share the cores best, since decoding one is not parallel. Each needs memory.
  constexpr int64_t kBytesPerWorker = int64_t{1} << 30;
  const int threads = Threads::Resolve(ExecutionFromFlags().threads);
  const int64_t most = std::min(std::ssize(job.pictures), UsableMemory() / kBytesPerWorker);
  job.workers = static_cast<int>(std::clamp<int64_t>(most, 1, threads));
  job.threads_per_worker = threads / job.workers;
  return job;
}

std::vector<Flag> WithJobFlags(std::vector<Flag> own) {
  own.insert(own.end(), {{"json"},
                         {"out=DIR", "draw the results on copies of the pictures"},
                         {"max_pixels=N"},
                         {"precision=P"},
                         {"place=PLACE"},
                         {"tf32"},
                         {"threads=N", "threads in all; 0 is all that the process may use"},
                         {"memory_limit_mb=N"},
                         {"random_weights"},
                         {"seed=N"},
                         {"reference"}});
  return own;
}

}  // namespace skiff::cli
