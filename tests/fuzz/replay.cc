// In place of libFuzzer: gives a target each file in a folder, once.

#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>
#include <string>

#include "tests/fuzz/exercise.h"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): that fails the test
  if (argc != 2 || std::filesystem::is_empty(argv[1])) return 1;
  for (const auto& entry : std::filesystem::directory_iterator(argv[1])) {
    std::cerr << entry.path().filename().string() << '\n';
    std::ifstream file(entry.path(), std::ios::binary);
    const std::string bytes(std::istreambuf_iterator<char>(file), {});
    LLVMFuzzerTestOneInput(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  }
}
