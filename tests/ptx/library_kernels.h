// The library's own kernels, as nvcc compiled them, on the test device.

#pragma once

#include <functional>
#include <set>
#include <string>

#include "tests/ptx/machine.h"

namespace skiff::ptx {

// A kernel is named by its body and the types of its pointers. Loading them all shows that the
// interpreter knows each of their instructions.
std::set<std::string> LoadAllKernels();

// From now on, each test device interprets its launches in place of calling the host's bodies, and
// reports each of them. Any thread may report, but only one at a time.
void InterpretLaunches(std::function<void(const std::string& kernel, Cost)> report);

}  // namespace skiff::ptx
