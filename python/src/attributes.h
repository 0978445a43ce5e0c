#pragma once

#include "python/src/bindings.h"
#include "skiff/attribute.h"

namespace skiff::python {

// Converts a value to the type that an operator's schema gives the attribute of that name.
Attribute ToAttribute(const std::string& op_type, const std::string& name, nb::handle value);

}  // namespace skiff::python
