// A program file, binary or text, from its bytes to its results.

#include "skiff/io.h"
#include "tests/fuzz/exercise.h"

void skiff::fuzz::Fuzz(std::string_view bytes) { Exercise(ParseProgram(bytes), bytes.size()); }
