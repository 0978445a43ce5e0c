#include "executor/serve/deployment.h"

#include <utility>

#include "executor/serve/pictures.h"
#include "framework/check.h"
#include "skiff/data/picture.h"

namespace skiff::serve {
namespace {

Interface InterfaceOf(const Served& served) {
  if (const auto* model = std::get_if<Model>(&served)) return {.model = *model};
  if (const auto* predictor = std::get_if<tasks::Predictor>(&served))
    return {predictor->model(), PictureSignature(predictor->task())};
  return {.pictures = OcrSignature()};
}

}  // namespace

Deployment::Deployment(Served served, const ServerOptions& options)
    : served_(std::move(served)),
      options_(options),
      interface_(InterfaceOf(served_)),
      batcher_(options.max_batch) {}

std::vector<Value> Deployment::Answer(const InferRequest& request, Turn& turn) {
  const auto* predictor = std::get_if<tasks::Predictor>(&served_);
  if (!request.picture) {
    const Model& model = predictor != nullptr ? predictor->model() : std::get<Model>(served_);
    const std::vector<LoDTensor> outputs = Run(model, request.feeds, options_.batch_tensors, turn);
    return {outputs.begin(), outputs.end()};
  }
  const auto decode = [&] {
    return Within("the picture", [&] {
      return data::DecodePixels(*request.picture, {.max_pixels = options_.max_pixels});
    });
  };
  if (predictor == nullptr)
    return ValuesOf(std::get<tasks::Ocr>(served_).Read(decode(), {.deadline = turn.deadline}));
  const tasks::Predictor::Input input = predictor->Prepare(decode());
  const bool may_batch = options_.batch_tensors || predictor->task() == tasks::Task::kClasses;
  return ValuesOf(input.decode(Run(predictor->model(), input.feeds, may_batch, turn)));
}

std::vector<LoDTensor> Deployment::Run(const Model& model, const Feeds& feeds, bool may_batch,
                                       Turn& turn) {
  return may_batch ? batcher_.Run(model, feeds, turn)
                   : model.Run(feeds, {.deadline = turn.deadline});
}

}  // namespace skiff::serve
