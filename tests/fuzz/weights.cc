// Weights files and checkpoints. What is read must survive being written.

#include <sys/mman.h>
#include <unistd.h>

#include <fstream>
#include <stdexcept>

#include "skiff/skiff.h"
#include "tests/fuzz/exercise.h"

void skiff::fuzz::Fuzz(std::string_view bytes) {
  if (bytes.starts_with("SKIFF")) {
    static const std::string kFile = "/proc/self/fd/" + std::to_string(memfd_create("input", 0));
    std::ofstream(kFile, std::ios::binary) << bytes;
    LoadCheckpoint(kFile);
  } else if (bytes.size() % 2 == 0) {
    const std::string again = SerializeTensor(ParseTensor(bytes));
    if (SerializeTensor(ParseTensor(again)) != again) throw std::logic_error("the tensor changed");
  } else {
    ProgramDesc desc;
    desc.blocks[0].vars = {{.name = "a", .dims = {-1, 2}, .persistable = true},
                           {.name = "b", .dtype = DType::kBool, .persistable = true}};
    const Program program(desc);
    SerializeWeights(program, ParseWeights(program, bytes));
  }
}
