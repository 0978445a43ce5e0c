// skiff's side of cases.py: runs one program on tensors that stay where it runs, with one thread.
//
//   timed_runs FOLDER cpu|cuda float32|tf32|float16
//
// FOLDER holds program.pbtxt, and each input and weight as a bare array under its name. If it holds
// a `cotangent` too, it computes the gradients of the inputs that the file `wanted` lists. If it
// holds a file `train`, a run is a step of SGD with momentum on the loss `out`, at the rate in that
// file. It writes the first run's first output to `result`, or the losses of two steps, and prints
// "ready". Then each number on the
// standard input asks for that many runs, and is answered with their mean in milliseconds.

#include <chrono>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iostream>
#include <iterator>

#include "skiff/skiff.h"

namespace {

using namespace skiff;  // NOLINT(google-build-using-namespace)
namespace fs = std::filesystem;

std::ifstream Open(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path.string());
  file.exceptions(std::ios::failbit);
  return file;
}

LoDTensor Read(const fs::path& folder, const VarDesc& var) {
  LoDTensor tensor(var.dtype, var.dims);
  Open(folder / var.name).read(static_cast<char*>(tensor.address()), tensor.size_bytes());
  return tensor;
}

// Returns the names of the gradients.
std::vector<std::string> Differentiate(Program& program, std::ifstream wanted) {
  Program startup;
  Builder net(program, startup);
  const Variable out = net.Var("out");
  const Variable cotangent = net.Data("cotangent", ToDims(out.meta().value_or(TensorMeta{}).shape));
  std::vector<Variable> inputs;
  for (std::string name; wanted >> name;) inputs.push_back(net.Var(name));
  std::vector<std::string> names;
  for (const Variable& gradient : Gradients({out}, inputs, {.cotangents = {cotangent}}))
    names.push_back(gradient.name());
  return names;
}

struct Work {
  LoDTensor result;
  std::function<void()> run;
};

Work Infer(const Program& program, const Scope& weights, const Feeds& feeds,
           const ModelOptions& options) {
  const Model model(program, weights, options);
  return {model.Run(feeds)[0].ToHost(), [=] { model.Run(feeds); }};
}

Work Train(Program program, const Feeds& feeds, const TrainerOptions& options, std::ifstream file) {
  float rate = 0;
  file >> rate;
  Program startup;
  Builder net(program, startup);
  Momentum(rate).Minimize(net.Var("out"));
  const auto trainer = std::make_shared<Trainer>(program, startup, "out", options);
  const auto step = [=] { return static_cast<float>(trainer->Step(feeds).loss); };
  return {LoDTensor::From<float>({2}, {step(), step()}), step};
}

Work Prepare(const fs::path& folder, const Place& place, Options execution) {
  std::ifstream text = Open(folder / "program.pbtxt");
  Program program = ParseProgram(std::string(std::istreambuf_iterator<char>(text), {}));
  std::vector<std::string> fetches = {"out"};
  if (fs::exists(folder / "cotangent"))
    fetches = Differentiate(program, std::ifstream(folder / "wanted"));
  Scope weights;
  for (const VarDesc& var : program.Weights()) weights.Set(var.name, Read(folder, var));
  Feeds feeds;
  for (const VarDesc& var : program.Inputs()) {
    // Those of int32 are counts of boxes, which the planner reads on the host.
    feeds[var.name] = CopyTo(var.dtype == DType::kInt32 ? CPUPlace{} : place, Read(folder, var));
  }
  if (fs::exists(folder / "train"))
    return Train(program, feeds, {place, weights, execution}, Open(folder / "train"));
  execution.device_outputs = true;
  return Infer(program, weights, feeds, {place, fetches, execution});
}

void Serve(const fs::path& folder, const Place& place, const std::string& precision) {
  const Work work =
      Prepare(folder, place,
              {.threads = 1,
               .allow_tf32 = precision == "tf32",
               .precision = precision == "float16" ? Precision::kFloat16 : Precision::kFloat32});
  std::ofstream(folder / "result", std::ios::binary)
      .write(static_cast<const char*>(work.result.address()), work.result.size_bytes());
  std::cout << "ready\n" << std::flush;

  for (int runs = 0; std::cin >> runs;) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < runs; ++i) work.run();
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    std::cout << time.count() / runs << '\n' << std::flush;
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> args(argv + 1, argv + argc);
  if (args.size() != 3) throw std::invalid_argument("expected FOLDER PLACE PRECISION");
  Serve(args[0], args[1] == "cuda" ? Place(CUDAPlace{0}) : CPUPlace{}, args[2]);
} catch (const std::exception& error) {
  std::cerr << "timed_runs: " << error.what() << '\n';
  return 1;
}
