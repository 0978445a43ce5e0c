// skiff's side of training.py: trains a network, and prints each step's loss, milliseconds and
// resident kilobytes.
//
//   train_step FOLDER plain|batch_norm|resnet18 THREADS STEPS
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

Variable SmallCnn(Variable x, bool batch_norm) {
  for (const int filters : {32, 64}) {
    x = nn::Conv2d(x, filters, 3, {.bias = !batch_norm, .padding = 1});
    if (batch_norm) x = nn::BatchNorm(x);
    x = layers::Pool2d(layers::Relu(x), {.ksize = {2, 2}, .strides = {2, 2}});
  }
  return nn::Fc(layers::Relu(nn::Fc(x, 128)), 10);
}

Variable ResNet18(Variable x) {
  const auto layer = [](const Variable& input, int filters, int window, int stride) {
    return nn::BatchNorm(nn::Conv2d(input, filters, window,
                                    {.bias = false, .stride = stride, .padding = window / 2}));
  };
  x = layers::Pool2d(layers::Relu(layer(x, 64, 7, 2)),
                     {.ksize = {3, 3}, .strides = {2, 2}, .paddings = {1, 1}});
  for (int block = 0; block < 8; ++block) {
    const int filters = 64 << (block / 2);
    const int stride = block > 0 && block % 2 == 0 ? 2 : 1;
    const Variable y = layer(layers::Relu(layer(x, filters, 3, stride)), filters, 3, 1);
    x = layers::Relu(y + (stride == 1 ? x : layer(x, filters, 1, stride)));
  }
  return nn::Fc(layers::Pool2d(x, {.pooling_type = "avg", .global_pooling = true}), 1000);
}

LoDTensor Read(std::istream& file, DType dtype, const Dims& dims) {
  LoDTensor tensor(dtype, dims);
  file.exceptions(std::ios::failbit);
  file.read(reinterpret_cast<char*>(tensor.bytes().data()), std::ssize(tensor.bytes()));
  return tensor;
}

std::vector<Feeds> ReadBatches(const fs::path& folder, const Dims& dims) {
  std::ifstream images(folder / "images", std::ios::binary);
  std::ifstream labels(folder / "labels", std::ios::binary);
  std::vector<Feeds> batches(fs::file_size(folder / "labels") / sizeof(int64_t) / dims[0]);
  for (Feeds& batch : batches) {
    batch = {{"images", Read(images, DType::kFloat32, dims)},
             {"labels", Read(labels, DType::kInt64, {dims[0], 1})}};
  }
  return batches;
}

int64_t ResidentKilobytes() {
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * sysconf(_SC_PAGESIZE) / 1024;
}

void Train(const fs::path& folder, const std::string& network, int threads, int64_t steps) {
  Program main;
  Program startup;
  Builder net(main, startup);
  const bool is_small = network != "resnet18";
  const Dims dims = is_small ? Dims{64, 1, 28, 28} : Dims{16, 3, 224, 224};
  const Variable images = net.Data("images", {-1, dims[1], dims[2], dims[3]});
  const Variable logits = is_small ? SmallCnn(images, network == "batch_norm") : ResNet18(images);
  const Variable labels = net.Data("labels", {-1, 1}, {.dtype = DType::kInt64});
  const Variable loss = layers::Mean(layers::SoftmaxCrossEntropy(logits, labels));
  const std::vector<ParameterGradient> trained = Momentum(0.01f).Minimize(loss);
  Trainer trainer(main, startup, loss, {.execution = {.threads = threads}});
  for (const ParameterGradient& pair : trained) {
    const std::span bytes = trainer.scope().Get(pair.parameter.name()).bytes();
    std::ofstream(folder / pair.parameter.name(), std::ios::binary)
        .write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  }

  const std::vector<Feeds> batches = ReadBatches(folder, dims);
  for (int64_t step = 0; step < steps; ++step) {
    const auto start = std::chrono::steady_clock::now();
    const double value = trainer.Step(batches[step % batches.size()]).loss;
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    std::cout << std::setprecision(9) << value << ' ' << time.count() << ' ' << ResidentKilobytes()
              << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> args(argv + 1, argv + argc);
  if (args.size() != 4) throw std::invalid_argument("expected FOLDER MODEL THREADS STEPS");
  Train(args[0], args[1], std::stoi(args[2]), std::stoll(args[3]));
} catch (const std::exception& error) {
  std::cerr << "train_step: " << error.what() << '\n';
  return 1;
}
