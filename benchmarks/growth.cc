// Measures how time and memory grow with ten times the usual boxes, batch and operators. Each
// figure is from a new process on one thread, and covers compiling and the first run.
//
//   growth RECOGNISER

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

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

Cost CostOf(const std::function<void()>& work) {
  rusage usage{};
  int status = 0;
  const double microseconds = Microseconds([&] {
    const pid_t child = fork();
    if (child == 0) {
      work();
      _exit(0);
    }
    wait4(child, &status, 0, &usage);
  });
  if (status != 0) throw std::runtime_error("a measurement failed");
  return {microseconds / 1000, static_cast<double>(usage.ru_maxrss) / 1024};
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

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("expected the folder of a text recogniser");
  std::cout << std::fixed << std::setprecision(1)
            << "\n| work | usual size | ms | peak MiB | time at 10× | memory at 10× |\n"
               "| --- | --- | --- | --- | --- | --- |\n"
            << std::flush;
  Compare("boxes in `roi_align`", 512, Align);
  Compare("boxes in `multiclass_nms`", 5000, Suppress);
  Compare("batch of the recogniser", 6, [&](int64_t batch) {
    Model::Load(argv[1], {.execution = {.threads = 1}}).Run({{"x", Halves({batch, 3, 48, 320})}});
  });
  Compare("operators in a chain", 1000, Chain);
} catch (const std::exception& error) {
  std::cerr << "growth: " << error.what() << '\n';
  return 1;
}
