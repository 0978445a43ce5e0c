#include "operators/fused/family.h"
#include "skiff/op_test.h"

namespace skiff::op_test {
namespace {

// A built-in or fused operator without a case fails this test program.
[[maybe_unused]] const bool kRequired = (RequireCasesForAll(ops::LoweredOps()), true);

}  // namespace
}  // namespace skiff::op_test
