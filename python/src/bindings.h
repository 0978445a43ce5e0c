// What the files of the module skiff._core share.

#pragma once

#include <fmt/ranges.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>
#include <nanobind/typing.h>
#include <unistd.h>

#include <exception>
#include <optional>

#include "framework/check.h"

namespace skiff::python {

namespace nb = nanobind;
using namespace nb::literals;  // NOLINT(google-build-using-namespace)

void BindErrors();
void BindProgram(nb::module_& m);
void BindBuilder(nb::module_& m);
void BindControlFlow(nb::module_& m);
void BindSchemas(nb::module_& m);
void BindLayers(nb::module_& m);
void BindOptimizers(nb::module_& m);
void BindModel(nb::module_& m);
void BindTasks(nb::module_& m);
void BindTrainer(nb::module_& m);
void BindFineTuner(nb::module_& m);

// Sets Python's error to a class of skiff/errors.py.
void SetError(const char* class_name, const Error& error);

// Returns `function()`, and lets other threads run Python meanwhile.
template <typename Function>
auto WithoutGil(const Function& function) {
  struct Release {
    ~Release() {
      try {
        PyEval_RestoreThread(state);
      } catch (...) {
        // Python is exiting, and ends a daemon thread by unwinding it, which would abort here.
        while (true) pause();
      }
    }

    PyThreadState* state = PyEval_SaveThread();
  } const release;
  return function();
}

}  // namespace skiff::python
