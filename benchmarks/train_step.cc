// skiff's side of training.py: trains a network, and prints each step's loss, milliseconds,
// resident kilobytes, and milliseconds in collectives.
//
//   train_step FOLDER plain|batch_norm|resnet18 THREADS STEPS [split|each]
//
// Under mpirun, the ranks split each batch or take a whole one each.
//
// FOLDER holds the batches, as the bare arrays `images` and `labels`. The initial weights are
// written there in the same form, under their names.

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <memory>
#include <utility>

#include "measure.h"

#ifdef SKIFF_WITH_MPI
#include "skiff/mpi.h"
#endif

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

// Adds up the time in another group's collectives, waiting for the other ranks included.
class TimedGroup final : public Group {
 public:
  explicit TimedGroup(Group& inner) : Group(inner.position()), inner_(inner) {}

  void AllReduceSum(const Buffer& buffer) override {
    milliseconds_ += Microseconds([&] { inner_.AllReduceSum(buffer); }) / 1000;
  }
  void Broadcast(const Buffer& buffer, int root) override { inner_.Broadcast(buffer, root); }

  double TakeMilliseconds() { return std::exchange(milliseconds_, 0); }

 private:
  Group& inner_;
  double milliseconds_ = 0;
};

std::unique_ptr<TimedGroup> JoinRanks() {
#ifdef SKIFF_WITH_MPI
  return std::make_unique<TimedGroup>(JoinMpi());
#else
  throw std::invalid_argument("this build has no MPI");
#endif
}

void Train(const fs::path& folder, const std::string& network, int threads, int64_t steps,
           const std::string& sharing) {
  const std::unique_ptr<TimedGroup> group = sharing.empty() ? nullptr : JoinRanks();
  const int rank = group ? group->rank() : 0;
  const int ranks = group ? group->size() : 1;
  Program main;
  Program startup;
  Builder net(main, startup);
  const bool is_small = network != "resnet18";
  Dims dims = is_small ? Dims{64, 1, 28, 28} : Dims{16, 3, 224, 224};
  if (sharing == "split") dims[0] /= ranks;
  const Variable images = net.Data("images", {-1, dims[1], dims[2], dims[3]});
  const Variable logits = is_small ? SmallCnn(images, network == "batch_norm") : ResNet18(images);
  const Variable labels = net.Data("labels", {-1, 1}, {.dtype = DType::kInt64});
  const Variable loss = layers::Mean(layers::SoftmaxCrossEntropy(logits, labels));
  const std::vector<ParameterGradient> trained = Momentum(0.01f).Minimize(loss);
  Trainer trainer(main, startup, loss, {.execution = {.threads = threads, .group = group.get()}});
  for (const ParameterGradient& pair : trained) {
    if (rank > 0) break;
    const std::span bytes = trainer.scope().Get(pair.parameter.name()).bytes();
    std::ofstream(folder / pair.parameter.name(), std::ios::binary)
        .write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  }

  const std::vector<Feeds> batches = ReadBatches(folder, dims);
  for (int64_t step = 0; step < steps; ++step) {
    const Feeds& batch = batches[(step * ranks + rank) % batches.size()];
    double value = 0;
    const double time = Microseconds([&] { value = trainer.Step(batch).loss; }) / 1000;
    if (rank > 0) continue;
    std::cout << std::setprecision(9) << value << ' ' << time << ' ' << ResidentKilobytes() << ' '
              << (group ? group->TakeMilliseconds() : 0) << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> args(argv + 1, argv + argc);
  if (args.size() < 4) throw std::invalid_argument("expected FOLDER MODEL THREADS STEPS");
  Train(args[0], args[1], std::stoi(args[2]), std::stoll(args[3]), args.size() > 4 ? args[4] : "");
} catch (const std::exception& error) {
  std::cerr << "train_step: " << error.what() << '\n';
  return 1;
}
