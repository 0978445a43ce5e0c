#include "framework/check.h"
#include "mpi/nccl_group.h"

namespace skiff {

std::unique_ptr<Group> JoinNccl(Group& /*hosts*/) {
  Fail(ErrorKind::kUnsupported, "training on several GPUs needs a build with NCCL's headers");
}

}  // namespace skiff
