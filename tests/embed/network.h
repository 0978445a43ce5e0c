// A small model for the tests of embedding, whose plans depend on both a shape and a LoD.

#pragma once

#include <unistd.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "skiff/op_test.h"
#include "skiff/skiff.h"
#include "tests/support.h"

namespace skiff {

// From images "x" and their "boxes" to a feature map, and the features of each box.
struct BoxNetwork {
  BoxNetwork() {
    Program startup;
    Builder net(program, startup);
    const Variable x = net.Data("x", {-1, 3, -1, -1});
    const Variable boxes = net.Data("boxes", {-1, 4}, {.lod_level = 1});
    const Variable hidden = layers::Relu(nn::Conv2d(x, 16, 3, {.padding = 1}));
    const Variable features = nn::Conv2d(hidden, 16, 3, {.padding = 1});
    const Variable pooled = layers::RoiAlign(features, boxes);
    net.Append({"assign", {{"X", {features}}}, {{"Out", {"map"}}}});
    net.Append({"assign", {{"X", {pooled}}}, {{"Out", {"per_box"}}}});
    Executor(CPUPlace{}, weights, {.threads = 1}).Run(startup);
    program = ForInference(program, {"map", "per_box"});
  }

  Model Compile(const ModelOptions& options = {}) const { return {program, weights, options}; }

  // Image i of the two has i + `extra` boxes.
  static Feeds FeedsOf(int64_t height, int64_t width, int64_t extra = 1) {
    const auto seed = static_cast<uint32_t>(height * width);
    const LoDTensor boxes = op_test::RandomTensor(DType::kFloat32, {2 * extra + 1, 4}, seed, 0, 8);
    return {{"x", op_test::RandomTensor(DType::kFloat32, {2, 3, height, width}, seed)},
            {"boxes", boxes.WithLengths({extra, extra + 1})}};
  }

  Program program;
  Scope weights;
};

inline bool Identical(const std::vector<LoDTensor>& a, const std::vector<LoDTensor>& b) {
  return std::ranges::equal(a, b, [](const LoDTensor& x, const LoDTensor& y) {
    return x.meta() == y.meta() && std::ranges::equal(x.bytes(), y.bytes());
  });
}

// Its "x", a vector, passes through a loop that never ends.
inline Program EndlessProgram() {
  ProgramDesc desc;
  desc.blocks[0].vars = {{.name = "x", .dims = {-1}}};
  desc.blocks[0].ops = {{"feed", {}, {{"Out", {"x"}}}},
                        {"equal", {{"X", {"x"}}, {"Y", {"x"}}}, {{"Out", {"always"}}}},
                        {"while", {{"Condition", {"always"}}}, {}, {{"sub_block", BlockRef{1}}}},
                        {"fetch", {{"X", {"x"}}}}};
  desc.blocks.push_back(
      {.parent = 0, .ops = {{"sin", {{"X", {"x"}}}, {{"Out", {"x"}}}}, desc.blocks[0].ops[1]}});
  return Program(desc);
}

struct TemporaryFolder {
  TemporaryFolder() { std::filesystem::create_directories(path); }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() { std::filesystem::remove_all(path); }

  std::filesystem::path path = testing::TempDir() + "skiff-embed-" + std::to_string(getpid());
};

}  // namespace skiff
