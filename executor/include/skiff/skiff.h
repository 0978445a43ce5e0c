// All that building, loading and running programs takes. Writing operators takes op_registry.h.

#pragma once

#include "skiff/builder.h"   // IWYU pragma: export
#include "skiff/error.h"     // IWYU pragma: export
#include "skiff/executor.h"  // IWYU pragma: export
#include "skiff/io.h"        // IWYU pragma: export
#include "skiff/layers.h"    // IWYU pragma: export
#include "skiff/log.h"       // IWYU pragma: export
#include "skiff/model.h"     // IWYU pragma: export
