// The pickle in a .pdiparams.info file. Each name that comes out is in the file, and comes out
// once.

#include <algorithm>
#include <functional>
#include <stdexcept>

#include "proto/pickle.h"
#include "tests/fuzz/exercise.h"

void skiff::fuzz::Fuzz(std::string_view bytes) {
  const std::vector<std::string> names = ParseFrozenWeights(bytes);
  if (std::ranges::adjacent_find(names, std::greater_equal()) != names.end())
    throw std::logic_error("the names are not in order");
  for (const std::string& name : names) {
    if (bytes.find(name) == std::string_view::npos) throw std::logic_error("a name was made up");
  }
}
