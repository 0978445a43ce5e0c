// All that building, running and training programs takes. Writing operators takes op_registry.h.

#pragma once

#include "skiff/backward.h"    // IWYU pragma: export
#include "skiff/builder.h"     // IWYU pragma: export
#include "skiff/checkpoint.h"  // IWYU pragma: export
#include "skiff/dlpack.h"      // IWYU pragma: export
#include "skiff/error.h"       // IWYU pragma: export
#include "skiff/executor.h"    // IWYU pragma: export
#include "skiff/export.h"      // IWYU pragma: export
#include "skiff/group.h"       // IWYU pragma: export
#include "skiff/io.h"          // IWYU pragma: export
#include "skiff/layers.h"      // IWYU pragma: export
#include "skiff/log.h"         // IWYU pragma: export
#include "skiff/memory.h"      // IWYU pragma: export
#include "skiff/model.h"       // IWYU pragma: export
#include "skiff/nn.h"          // IWYU pragma: export
#include "skiff/optimizer.h"   // IWYU pragma: export
#include "skiff/placement.h"   // IWYU pragma: export
#include "skiff/trainer.h"     // IWYU pragma: export
