#pragma once

#include "skiff/program.h"

namespace skiff {

// Whether it is one of the operators with which Paddle fetches batches. skiff runs none of them.
// The outputs of `read` are inputs of the program instead.
inline bool IsReader(const OpDesc& op) {
  return op.type == "read" || op.type == "open_files" ||
         (op.type.starts_with("create_") && op.type.ends_with("_reader"));
}

}  // namespace skiff
