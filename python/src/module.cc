#include "python/src/bindings.h"

NB_MODULE(_core, m) {
  using namespace skiff::python;  // NOLINT(google-build-using-namespace)
  nb::set_leak_warnings(false);   // A daemon thread may hold a model until the process ends.
  m.doc() = "The compiled part of skiff. Import its names from the package instead.";
  m.attr("VERSION") = SKIFF_VERSION;
  m.attr("WITH_CUDA") = SKIFF_WITH_CUDA != 0;
  BindErrors();
  BindProgram(m);
  BindBuilder(m);
  BindControlFlow(m);
  BindSchemas(m);
  BindLayers(m);
  BindOptimizers(m);
  BindModel(m);
  BindTasks(m);
  BindTrainer(m);
  BindFineTuner(m);
}
