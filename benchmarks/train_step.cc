// skiff's side of training.py: trains a small CNN, and prints each step's loss, milliseconds and
// resident kilobytes.
//
//   train_step FOLDER plain|batch_norm THREADS STEPS
//
// FOLDER holds the batches, as the bare arrays `images` and `labels`. The initial weights are
// written there in the same form, under their names.

#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <iostream>

#include "skiff/skiff.h"

namespace {

using namespace skiff;  // NOLINT(google-build-using-namespace)
namespace fs = std::filesystem;

constexpr int64_t kBatch = 64;
constexpr int64_t kBatches = 20;

Variable Loss(Builder& net, bool batch_norm) {
  Variable x = net.Data("images", {-1, 1, 28, 28});
  for (const int filters : {32, 64}) {
    x = nn::Conv2d(x, filters, 3, {.bias = !batch_norm, .padding = 1});
    if (batch_norm) x = nn::BatchNorm(x);
    x = layers::Pool2d(layers::Relu(x), {.ksize = {2, 2}, .strides = {2, 2}});
  }
  const Variable logits = nn::Fc(layers::Relu(nn::Fc(x, 128)), 10);
  const Variable labels = net.Data("labels", {-1, 1}, {.dtype = DType::kInt64});
  return layers::Mean(layers::SoftmaxCrossEntropy(logits, labels));
}

LoDTensor Read(std::istream& file, DType dtype, const Dims& dims) {
  LoDTensor tensor(dtype, dims);
  file.exceptions(std::ios::failbit);
  file.read(reinterpret_cast<char*>(tensor.bytes().data()), std::ssize(tensor.bytes()));
  return tensor;
}

std::vector<Feeds> ReadBatches(const fs::path& folder) {
  std::ifstream images(folder / "images", std::ios::binary);
  std::ifstream labels(folder / "labels", std::ios::binary);
  std::vector<Feeds> batches(kBatches);
  for (Feeds& batch : batches) {
    batch = {{"images", Read(images, DType::kFloat32, {kBatch, 1, 28, 28})},
             {"labels", Read(labels, DType::kInt64, {kBatch, 1})}};
  }
  return batches;
}

int64_t ResidentKilobytes() {
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * sysconf(_SC_PAGESIZE) / 1024;
}

void Train(const fs::path& folder, bool batch_norm, int threads, int64_t steps) {
  Program main;
  Program startup;
  Builder net(main, startup);
  const Variable loss = Loss(net, batch_norm);
  const std::vector<ParameterGradient> trained = Momentum(0.01f).Minimize(loss);
  Trainer trainer(main, startup, loss, {.execution = {.threads = threads}});
  for (const ParameterGradient& pair : trained) {
    const std::span bytes = trainer.scope().Get(pair.parameter.name()).bytes();
    std::ofstream(folder / pair.parameter.name(), std::ios::binary)
        .write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  }

  const std::vector<Feeds> batches = ReadBatches(folder);
  for (int64_t step = 0; step < steps; ++step) {
    const auto start = std::chrono::steady_clock::now();
    const double value = trainer.Step(batches[step % kBatches]).loss;
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    std::cout << std::setprecision(9) << value << ' ' << time.count() << ' ' << ResidentKilobytes()
              << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> args(argv + 1, argv + argc);
  if (args.size() != 4) throw std::invalid_argument("expected FOLDER MODEL THREADS STEPS");
  Train(args[0], args[1] == "batch_norm", std::stoi(args[2]), std::stoll(args[3]));
} catch (const std::exception& error) {
  std::cerr << "train_step: " << error.what() << '\n';
  return 1;
}
