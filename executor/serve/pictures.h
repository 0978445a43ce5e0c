// The results of picture tasks as the protocol's outputs, which have a row for each item.

#pragma once

#include <vector>

#include "executor/serve/protocol.h"
#include "skiff/tasks/predictor.h"

namespace skiff::serve {

Signature PictureSignature(tasks::Task task);
Signature OcrSignature();

// In the order of the signature's outputs.
std::vector<Value> ValuesOf(const tasks::Result& result);

}  // namespace skiff::serve
