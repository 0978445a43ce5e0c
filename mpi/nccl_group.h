#pragma once

#include <memory>

#include "skiff/group.h"

namespace skiff {

// The ranks of `hosts` again, for buffers on each one's current GPU. It is a collective call.
std::unique_ptr<Group> JoinNccl(Group& hosts);

}  // namespace skiff
