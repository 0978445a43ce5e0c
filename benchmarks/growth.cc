// Measures how time and memory grow with ten times the usual size of some work. Each
// figure is from a new process on one thread, and covers compiling and the first run. Times are the
// least CPU time of three, so other work on the machine matters little.
//
//   growth RECOGNISER

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <functional>
#include <iomanip>
#include <iostream>
#include <random>

#include "measure.h"

namespace {

using namespace skiff;  // NOLINT(google-build-using-namespace)

struct Cost {
  double ms, mib;
};

double Milliseconds(timeval time) {
  return static_cast<double>(time.tv_sec) * 1e3 + static_cast<double>(time.tv_usec) / 1e3;
}

// The kernel splits CPU time into user and system time by sampling, so only their sum is precise.
Cost CostOf(const std::function<void()>& work) {
  Cost least{INFINITY, 0};
  for (int trial = 0; trial < 3; ++trial) {
    const pid_t child = fork();
    if (child == 0) {
      work();
      _exit(0);
    }
    rusage usage{};
    int status = 0;
    wait4(child, &status, 0, &usage);
    if (status != 0) throw std::runtime_error("a measurement failed");
    least = {std::min(least.ms, Milliseconds(usage.ru_utime) + Milliseconds(usage.ru_stime)),
             static_cast<double>(usage.ru_maxrss) / 1024};
  }
  return least;
}

void Compare(const char* name, int64_t usual, const std::function<void(int64_t)>& work) {
  const Cost small = CostOf([&] { work(usual); });
  const Cost large = CostOf([&] { work(10 * usual); });
  std::cout << "| " << name << " | " << usual << " | " << small.ms << " | " << small.mib << " | "
            << large.ms / small.ms << "× | " << large.mib / small.mib << "× |\n"
            << std::flush;
}

// Of up to 20 pixels each way, in a square of 70.
LoDTensor Boxes(int64_t count) {
  std::mt19937 random(1);  // NOLINT(*-random-generator-seed, cert-*)
  std::uniform_real_distribution<float> unit;
  std::vector<float> corners;
  for (int64_t i = 0; i < count; ++i) {
    const float x = 50 * unit(random);
    const float y = 50 * unit(random);
    corners.insert(corners.end(), {x, y, x + 20 * unit(random), y + 20 * unit(random)});
  }
  return LoDTensor::From({count, 4}, corners);
}

void RunOnce(const Program& program, const std::string& fetch, const Feeds& feeds) {
  Model(program, Scope(), {.fetches = {fetch}, .execution = {.threads = 1}}).Run(feeds);
}

void Align(int64_t boxes) {
  Program main;
  Program startup;
  Builder net(main, startup);
  const Variable x = net.Data("x", {1, 256, 70, 70});
  const Variable out = layers::RoiAlign(x, net.Data("boxes", {-1, 4}, {.lod_level = 1}),
                                        {.pooled_height = 7, .pooled_width = 7});
  RunOnce(main, out,
          {{"x", Halves({1, 256, 70, 70})}, {"boxes", Boxes(boxes).WithLengths({boxes})}});
}

void Suppress(int64_t boxes) {
  Program main;
  Program startup;
  Builder net(main, startup);
  const Variable out = net.Append(
      {"multiclass_nms",
       {{"BBoxes", {net.Data("boxes", {1, -1, 4})}}, {"Scores", {net.Data("scores", {1, 80, -1})}}},
       {},
       {{"score_threshold", 0.1f}, {"nms_top_k", 1000}, {"keep_top_k", 100}}})[0];
  RunOnce(main, out,
          {{"boxes", Boxes(boxes).Reshaped({1, boxes, 4})}, {"scores", Halves({1, 80, boxes})}});
}

void Chain(int64_t length) {
  Program program;
  const std::string end = AppendChain(program, static_cast<int>(length));
  RunOnce(program, end, {{"x", Halves({1, 8})}});
}

// An image whose lines are `size` wide is narrowed, and multiplies `size` times as many lines of
// another: those of a batch, or those of one tall image.
void BroadcastLines(int64_t size, bool over_batch) {
  Program main;
  Program startup;
  Builder net(main, startup);
  const Dims many = over_batch ? Dims{size, 8, 2, 1} : Dims{1, 8, size, 1};
  const Dims wide = {1, 8, over_batch ? 2 : 1, size};
  const Variable filter = layers::FillConstant(net, {8, 8, 1, 1}, 0.1f);
  const Variable gate =
      layers::Sigmoid(layers::Sigmoid(layers::Conv2d(net.Data("z", wide), filter)));
  const Variable narrow = net.Append(
      {"nearest_interp_v2", {{"X", {gate}}}, {}, {{"out_h", over_batch ? 2 : 1}, {"out_w", 1}}})[0];
  const Variable out = layers::Conv2d(net.Data("x", many), filter) * narrow;
  RunOnce(main, out, {{"x", Halves(many)}, {"z", Halves(wide)}});
}

// A loop over the rows of x. Its `body` has the row's index in i and its elements in row, and
// changes y, which starts as zeros like x, or the array list. It may run the blocks `branches`,
// from 2 on.
void UpdateRows(int64_t rows, const std::vector<OpDesc>& body,
                const std::vector<std::vector<OpDesc>>& branches = {}) {
  const OpDesc test{"less_than", {{"X", {"i"}}, {"Y", {"n"}}}, {{"Out", {"more"}}}};
  ProgramDesc desc;
  desc.blocks[0].vars = {{.name = "x", .dims = {-1, 8}},
                         {.name = "i", .dtype = DType::kInt64, .dims = {1}},
                         {.name = "n", .dtype = DType::kInt64, .dims = {1}},
                         {.name = "list", .kind = VarKind::kTensorArray}};
  for (const char* name : {"x", "i", "n"})
    desc.blocks[0].ops.push_back({"feed", {}, {{"Out", {name}}}});
  desc.blocks[0].ops.insert(desc.blocks[0].ops.end(),
                            {{"fill_zeros_like", {{"X", {"x"}}}, {{"Out", {"y"}}}},
                             test,
                             {"while", {{"Condition", {"more"}}}, {}, {{"sub_block", BlockRef{1}}}},
                             {"lod_array_length", {{"X", {"list"}}}, {{"Out", {"length"}}}}});
  std::vector<OpDesc> loop = {{"increment", {{"X", {"i"}}}, {{"Out", {"next"}}}},
                              {"gather", {{"X", {"x"}}, {"Index", {"i"}}}, {{"Out", {"row"}}}}};
  loop.insert(loop.end(), body.begin(), body.end());
  loop.insert(loop.end(), {{"assign", {{"X", {"next"}}}, {{"Out", {"i"}}}}, test});
  desc.blocks.push_back({.parent = 0, .ops = loop});
  for (const std::vector<OpDesc>& branch : branches)
    desc.blocks.push_back({.parent = 1, .ops = branch});
  Model(Program(desc), Scope(), {.fetches = {"y", "length"}, .execution = {.threads = 1}})
      .Run({{"x", Halves({rows, 8})},
            {"i", LoDTensor::From<int64_t>({1}, {0})},
            {"n", LoDTensor::From<int64_t>({1}, {rows})}});
}

void CompareLoops() {
  const auto compare = [](const char* name, const std::vector<OpDesc>& body,
                          const std::vector<std::vector<OpDesc>>& branches = {}) {
    Compare(name, 5000, [&](int64_t rows) { UpdateRows(rows, body, branches); });
  };
  const auto assign_slice = [](const char* out) -> OpDesc {
    return {"set_value",
            {{"Input", {"y"}},
             {"ValueTensor", {"row"}},
             {"StartsTensorList", {"i"}},
             {"EndsTensorList", {"next"}}},
            {{"Out", {out}}},
            {{"axes", std::vector{0}}}};
  };
  const auto branch = [](const char* condition, int block) -> OpDesc {
    return {"conditional_block",
            {{"Cond", {condition}}},
            {},
            {{"sub_block", BlockRef{block}}, {"is_scalar_condition", true}}};
  };
  compare("iterations of `y[i] = row`", {assign_slice("y")});
  compare("the same in a branch",
          {{"less_than", {{"X", {"i"}}, {"Y", {"n"}}}, {{"Out", {"yes"}}}},
           {"logical_not", {{"X", {"yes"}}}, {{"Out", {"no"}}}},
           branch("yes", 2),
           branch("no", 3),
           {"assign", {{"X", {"chosen"}}}, {{"Out", {"y"}}}}},
          {{assign_slice("chosen")}, {{"assign", {{"X", {"y"}}}, {{"Out", {"chosen"}}}}}});
  compare("iterations of `scatter`, adding", {{"scatter",
                                               {{"X", {"y"}}, {"Ids", {"i"}}, {"Updates", {"row"}}},
                                               {{"Out", {"y"}}},
                                               {{"overwrite", false}}}});
  compare(
      "iterations of `index_put`",
      {{"index_put", {{"x", {"y"}}, {"indices", {"i"}}, {"value", {"row"}}}, {{"out", {"y"}}}}});
  compare("iterations that append to an array",
          {{"write_to_array", {{"X", {"row"}}, {"I", {"i"}}}, {{"Out", {"list"}}}}});
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("expected the folder of a text recogniser");
  std::cout << std::fixed << std::setprecision(1)
            << "\n| work | usual size | CPU ms | peak MiB | time at 10× | memory at 10× |\n"
               "| --- | --- | --- | --- | --- | --- |\n"
            << std::flush;
  Compare("boxes in `roi_align`", 512, Align);
  Compare("boxes in `multiclass_nms`", 5000, Suppress);
  Compare("batch of the recogniser", 6, [&](int64_t batch) {
    Model::Load(argv[1], {.execution = {.threads = 1}}).Run({{"x", Halves({batch, 3, 48, 320})}});
  });
  Compare("operators in a chain", 1000, Chain);
  Compare("`fused_lines`, broadcast over the batch", 20'000,
          [](int64_t size) { BroadcastLines(size, /*over_batch=*/true); });
  Compare("`fused_lines`, broadcast over the height", 20'000,
          [](int64_t size) { BroadcastLines(size, /*over_batch=*/false); });
  CompareLoops();
} catch (const std::exception& error) {
  std::cerr << "growth: " << error.what() << '\n';
  return 1;
}
