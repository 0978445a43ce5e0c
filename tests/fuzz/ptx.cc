// The tests' reader of PTX. Each kernel loads or is refused, and names only what it has.

#include <algorithm>
#include <stdexcept>

#include "tests/fuzz/exercise.h"
#include "tests/ptx/module.h"

void skiff::fuzz::Fuzz(std::string_view bytes) try {
  const ptx::Module module(bytes);
  for (const std::string& name : module.kernels()) {
    const ptx::Kernel kernel = module.Load(name);
    for (const ptx::Instruction& op : kernel.code) {
      const ptx::Register highest = std::max(
          {op.guard, op.address, std::ranges::max(op.results), std::ranges::max(op.sources)});
      if (highest >= kernel.registers.size() || op.target >= kernel.code.size())
        throw std::out_of_range("an instruction names what its kernel lacks");
    }
  }
} catch (const ptx::Fault&) {  // NOLINT(bugprone-empty-catch): a refusal is an answer
}
