// Between Python's arrays and tensors.

#pragma once

#include "python/src/bindings.h"
#include "skiff/options.h"
#include "skiff/scope.h"

namespace skiff::python {

inline bool IsAnything(PyObject* /*object*/) { return true; }

// These two give any object a name in the type stubs.
class Array : public nb::object {
  NB_OBJECT_DEFAULT(Array, object, "numpy.typing.NDArray[typing.Any]", IsAnything)
};
class DTypeLike : public nb::object {
  NB_OBJECT_DEFAULT(DTypeLike, object, "numpy.typing.DTypeLike", IsAnything)
};

using Arrays = nb::typed<nb::list, Array>;
using ArraysByName = nb::typed<nb::dict, nb::str, Array>;
using ArrayMapping = nb::typed<nb::mapping, nb::str, nb::any>;

DType ToDType(nb::handle dtype);

// The tensors share the elements of each dense array, even a read-only one, and keep it alive.
LoDTensor ToTensor(nb::handle object);
Feeds ToFeeds(const ArrayMapping& arrays);
// The arrays share the tensors' elements.
Array ToArray(const LoDTensor& tensor);
Arrays ToArrays(const std::vector<LoDTensor>& tensors);

// These two copy, since weights must not change behind the library's back.
Scope ToScope(const ArrayMapping& arrays);
ArraysByName ToArrays(const Scope& scope);

}  // namespace skiff::python
