#pragma once

#include <skiff/op_registry.h>

// skiff's operators and `snake`. Give it to `Builder`, and to a model as `Options::ops`.
const skiff::OpRegistry& OpsWithSnake();
