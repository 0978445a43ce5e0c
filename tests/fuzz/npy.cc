// NumPy's files. What is read must survive being written.

#include "skiff/data/npy.h"

#include <stdexcept>

#include "tests/fuzz/exercise.h"

void skiff::fuzz::Fuzz(std::string_view bytes) {
  const std::string again = data::EncodeNpy(data::DecodeNpy(bytes));
  if (data::EncodeNpy(data::DecodeNpy(again)) != again) throw std::logic_error("the array changed");
}
