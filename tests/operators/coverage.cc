#include "skiff/op_test.h"

namespace skiff::op_test {
namespace {

// A built-in operator without a case fails this test program.
[[maybe_unused]] const bool kRequired = (RequireCasesForAll(BuiltinOps()), true);

}  // namespace
}  // namespace skiff::op_test
