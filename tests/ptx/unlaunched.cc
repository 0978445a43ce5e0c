// Lists the kernels that no test has launched, and fails if there is one.
//
//   unlaunched FILE...    each of which a test program has written for --launched

#include <fstream>
#include <iostream>

#include "tests/ptx/library_kernels.h"

int main(int argc, char** argv) {
  std::set<std::string> kernels = skiff::ptx::LoadAllKernels();
  const size_t total = kernels.size();
  for (const char* path : std::span(argv + 1, argv + argc)) {
    std::ifstream file(path);
    for (std::string name; std::getline(file, name);) kernels.erase(name);
  }
  for (const std::string& name : kernels) std::cout << name << '\n';
  std::cout << "No test has launched " << kernels.size() << " of the " << total << " kernels.\n";
  return total > 0 && kernels.empty() ? 0 : 1;
}
