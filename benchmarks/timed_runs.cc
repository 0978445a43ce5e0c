// skiff's side of cases.py: runs one program on tensors that stay where it runs, with one thread.
//
//   timed_runs FOLDER cpu|cuda float32|tf32
//
// FOLDER holds program.pbtxt, and each input and weight as a bare array under its name. If it holds
// a `cotangent` too, it computes the gradients of the inputs that the file `wanted` lists. The
// first run writes its first output to `result` and prints "ready". Then each number on the
// standard input asks for that many runs, and is answered with their mean in milliseconds.

#include <chrono>
#include <filesystem>
#include <fstream>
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

void Serve(const fs::path& folder, const Place& place, bool allow_tf32) {
  std::ifstream text = Open(folder / "program.pbtxt");
  Program program = ParseProgram(std::string(std::istreambuf_iterator<char>(text), {}));
  std::vector<std::string> fetches = {"out"};
  if (fs::exists(folder / "cotangent"))
    fetches = Differentiate(program, std::ifstream(folder / "wanted"));
  Scope weights;
  for (const VarDesc& var : program.Weights()) weights.Set(var.name, Read(folder, var));
  Feeds feeds;
  for (const VarDesc& var : program.Inputs()) {
    // The integers are counts of boxes, which the planner reads on the host.
    feeds[var.name] = CopyTo(var.dtype == DType::kFloat32 ? place : CPUPlace{}, Read(folder, var));
  }
  const Model model(
      program, weights,
      {.place = place,
       .fetches = fetches,
       .execution = {.threads = 1, .device_outputs = true, .allow_tf32 = allow_tf32}});

  const LoDTensor result = model.Run(feeds)[0].ToHost();
  std::ofstream(folder / "result", std::ios::binary)
      .write(static_cast<const char*>(result.address()), result.size_bytes());
  std::cout << "ready\n" << std::flush;

  for (int runs = 0; std::cin >> runs;) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < runs; ++i) model.Run(feeds);
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    std::cout << time.count() / runs << '\n' << std::flush;
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> args(argv + 1, argv + argc);
  if (args.size() != 3) throw std::invalid_argument("expected FOLDER PLACE PRECISION");
  Serve(args[0], args[1] == "cuda" ? Place(CUDAPlace{0}) : CPUPlace{}, args[2] == "tf32");
} catch (const std::exception& error) {
  std::cerr << "timed_runs: " << error.what() << '\n';
  return 1;
}
