#pragma once

#include <vector>

#include "executor/plan/stage.h"
#include "skiff/program.h"

namespace skiff {

// A graph as a program for people to read. Its extents are those that `inputs` declares.
Program Describe(Graph graph, std::span<const Stage> stages, const std::vector<VarDesc>& inputs);

}  // namespace skiff
