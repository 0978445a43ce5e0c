#pragma once

#include "python/src/bindings.h"
#include "skiff/op_def.h"

namespace skiff::python {

// Converts a value to the type that an operator's schema gives the attribute of that name.
Attribute ToAttribute(const OpDef& op, const std::string& name, nb::handle value);

}  // namespace skiff::python
