// A library of operators for the tests. With OTHER_RELEASE, it claims to be built for that.

#include "skiff/op_library.h"

#ifdef OTHER_RELEASE
extern "C" [[gnu::visibility("default")]] const skiff::OpLibrary* skiff_op_library() {
  static constexpr skiff::OpLibrary kLibrary{OTHER_RELEASE, nullptr, nullptr};
  return &kLibrary;
}
#else
SKIFF_OP_LIBRARY(ops) {
  ops.Define("cube", "X³.")
      .In("X")
      .Out("Out")
      .Recipe([](const skiff::NoAttrs& /*attrs*/, skiff::Recipe& r) {
        r.Output("Out", r.In("X") * r.In("X") * r.In("X"));
      });
}
#endif
