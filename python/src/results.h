// Between the results of the picture tasks and the dataclasses of skiff/results.py.

#pragma once

#include "python/src/bindings.h"
#include "skiff/tasks/results.h"

namespace skiff::python {

nb::object ToPython(const tasks::Result& result);

// An empty list becomes a page with no lines.
tasks::Result ToResult(nb::handle object);

}  // namespace skiff::python
