#pragma once

#include "framework/libraries.h"
#include "operators/conv/bodies.h"
#include "operators/matmul/library_steps.h"

namespace skiff::ops {

// Emits one product through cuDNN, or else nothing and returns false. The windows of `g` lie on
// `g.in`, and the operands are in the order that `LibraryConv::Pass` names them. A packed filter
// is in the layout of the images.
bool TryLibraryConv(Emitter& emit, LibraryConv::Pass pass, const ConvGeometry& g, Operand a,
                    Operand b, const Operand& result, const Tail& tail = {});

}  // namespace skiff::ops
