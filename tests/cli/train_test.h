// The fixture for the tests of the commands grad and train.

#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "skiff/io.h"
#include "tests/cli/cli_test.h"

namespace skiff::cli {

namespace fs = std::filesystem;

inline std::string Binary(const std::string& type, const std::string& x, const std::string& y,
                          const std::string& out) {
  return Op(type, In("X", x) + In("Y", y) + Out("Out", out));
}

// As some exporters write it: with feed and fetch operators, and stop_gradient on everything.
inline std::string Exported(std::string block, const std::string& output) {
  for (size_t at = 0; (at = block.find("persistable", at)) != std::string::npos; at += 30) {
    block.insert(at, "stop_gradient: true ");
  }
  return Unary("feed", "feed", "x") + block + Unary("fetch", output, "fetch");
}

class TrainTest : public CliTest {
 protected:
  // A model whose one weight is `w`.
  static void WriteModel(const fs::path& folder, const std::string& block, const Dims& dims,
                         const Floats& w) {
    WriteProgram(folder / "net.pbtxt", block);
    Write(folder / "net.pdiparams", SerializeTensor(LoDTensor::From(dims, w)));
  }

  static void WriteFloats(const fs::path& file, const std::string& shape, const Floats& values) {
    Write(file, Npy("<f4", shape, Bytes(values)));
  }

  // "line" computes y = x w, with w = 1, and the data follow y = 3 x.
  void SetUp() override {
    CliTest::SetUp();
    WriteModel("line", line, {1, 1}, {1});
    WriteFloats("x.npy", "3, 1", {1, 2, -1});
    WriteFloats("y.npy", "3,", {3, 6, -3});
  }

  static Json Report(const Words& words) { return Json::parse(Succeed(words + Words{"--json"})); }

  static Floats Compute(const Words& words, size_t output = 0) {
    const Json report = Report(Words{"run", "--out=values"} + words);
    return ReadValues<float>("values" / fs::path(report["outputs"][output]["file"]));
  }

  static Scope WeightsOf(const fs::path& model) {
    const ModelFiles files = FindModel(model);
    return LoadWeights(LoadProgram(files.program), files.weights);
  }

  static float Slope(const fs::path& model) { return WeightsOf(model).Get("w").data<float>()[0]; }

  const std::string line = Var("x", "-1, 1") + Weight("w", "1, 1") + Binary("mul", "x", "w", "y");
  const Words fit = {"train", "line", "x=x.npy", "label=y.npy", "--loss=mse"};
};

}  // namespace skiff::cli
