// The toolkits' YAML files. The steps of one that is read are applied to a small picture.

#include <sys/mman.h>

#include <fstream>

#include "skiff/skiff.h"
#include "skiff/tasks/predictor.h"
#include "tests/fuzz/exercise.h"

namespace {

// Its output has no fixed shape, so that it passes for a model of most tasks.
skiff::Model Doubler(const std::filesystem::path& /*path*/,
                     const skiff::ModelOptions& /*options*/) {
  skiff::Program main;
  skiff::Program startup;
  skiff::Builder net(main, startup);
  const skiff::Variable y = net.Data("image", {-1, -1, -1, -1}) * 2.0F;
  return {main, {}, {.fetches = {y}, .execution = {.threads = 1}}};
}

}  // namespace

void skiff::fuzz::Fuzz(std::string_view bytes) {
  static const std::string kFile = "/proc/self/fd/" + std::to_string(memfd_create("input", 0));
  std::ofstream(kFile, std::ios::binary) << bytes;
  const tasks::Predictor predictor("model", {.config = kFile, .load = Doubler});
  predictor.Predict(LoDTensor::From({5, 7, 3}, std::vector<uint8_t>(105, 9)));
}
