// NumPy's files. What is read must survive being written.

#include "npy.h"

#include <stdexcept>

#include "tests/fuzz/exercise.h"

void skiff::fuzz::Fuzz(std::string_view bytes) {
  const std::string again = cli::EncodeNpy(cli::DecodeNpy(bytes));
  if (cli::EncodeNpy(cli::DecodeNpy(again)) != again) throw std::logic_error("the array changed");
}
