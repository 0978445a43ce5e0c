// How far resident memory rises after the largest shape: over 10,000 random smaller ones, over as
// many with a new thread for each, and over 1,000 reloads under load. Fails at 5%.
//
//   memory_growth MODEL INPUT LARGEST SMALLEST STEP
//
// The shapes are as 1x3x48x320. An extent moves from the smallest in multiples of STEP.

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <mutex>
#include <random>
#include <sstream>
#include <thread>

#include "skiff/skiff.h"

namespace {

skiff::Dims ParseShape(const char* text) {
  skiff::Dims dims;
  std::istringstream parts(text);
  for (std::string part; std::getline(parts, part, 'x');) dims.push_back(std::stoll(part));
  return dims;
}

double ResidentMiB() {
  double pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * static_cast<double>(sysconf(_SC_PAGESIZE)) / (1 << 20);
}

struct Workload {
  skiff::Feeds FeedsOf(const skiff::Dims& dims) {
    return {{input, skiff::LoDTensor::Borrow(skiff::DType::kFloat32, dims, pixels.data())}};
  }

  skiff::Feeds Draw(std::mt19937& random) {
    skiff::Dims dims = smallest;
    for (size_t i = 0; i < dims.size(); ++i)
      dims[i] +=
          step * std::uniform_int_distribution<int64_t>(0, (largest[i] - dims[i]) / step)(random);
    return FeedsOf(dims);
  }

  std::string input;
  skiff::Dims largest, smallest;
  int64_t step;
  std::vector<float> pixels = std::vector<float>(skiff::Numel(largest), 0.5f);
};

bool Report(const char* what, double before, double after) {
  std::printf("%-36s %6.1f -> %6.1f MiB, %+.1f%%\n", what, before, after,
              100 * (after / before - 1));
  return after < 1.05 * before;
}

// The resident memory rises and falls with each reload, so this compares the medians of
// the first hundred and of the last.
bool Reload(const char* path, Workload& work) {
  std::mutex mutex;
  skiff::Model current = skiff::Model::Load(path);
  const auto call = [&](const std::stop_token& stop, unsigned seed) {
    for (std::mt19937 random(seed); !stop.stop_requested();) {
      const skiff::Model model = (std::scoped_lock(mutex), skiff::Model(current));
      model.Run(work.Draw(random));
    }
  };
  const std::jthread first(call, 1), second(call, 2);
  const auto median_over = [&](int reloads) {
    std::vector<double> readings;
    for (int i = 0; i < reloads; ++i) {
      const skiff::Model fresh = skiff::Model::Load(path);
      fresh.Run(work.FeedsOf(work.largest));
      readings.push_back(ResidentMiB());
      const std::scoped_lock lock(mutex);
      current = fresh;
    }
    std::ranges::sort(readings);
    return readings[readings.size() / 2];
  };
  const double before = median_over(100);
  median_over(900);
  return Report("1,000 reloads under load", before, median_over(100));
}

// Every request comes the same way, the largest too: on this thread, or each on a new one.
bool Reshape(const char* path, Workload& work, bool on_new_threads) {
  const skiff::Model model = skiff::Model::Load(path);
  const auto run = [&](const skiff::Feeds& feeds) {
    if (on_new_threads) {
      std::jthread([&] { model.Run(feeds); }).join();
    } else {
      model.Run(feeds);
    }
  };
  run(work.FeedsOf(work.largest));
  const double before = ResidentMiB();
  std::mt19937 random(0);  // NOLINT(bugprone-random-generator-seed): to repeat
  for (int i = 0; i < 10'000; ++i) run(work.Draw(random));
  const bool level =
      Report(on_new_threads ? "the same, each on a new thread" : "10,000 smaller shapes", before,
             ResidentMiB());
  model.ReleaseMemory();
  Report("  after ReleaseMemory", before, ResidentMiB());
  return level;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 6) throw std::runtime_error("usage: memory_growth MODEL INPUT LARGEST SMALLEST STEP");
  Workload work{argv[2], ParseShape(argv[3]), ParseShape(argv[4]), std::stoll(argv[5])};
  bool level = Reshape(argv[1], work, /*on_new_threads=*/false);
  level &= Reshape(argv[1], work, /*on_new_threads=*/true);
  return Reload(argv[1], work) && level ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
