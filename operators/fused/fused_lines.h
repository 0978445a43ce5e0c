// Scaling, adding, upsampling and joining images do so little with each element that they wait for
// memory. `fused_lines` computes a tree of such operators one line of pixels at a time, so that
// only its leaves and its root pass through memory.

#pragma once

#include <any>
#include <cstddef>
#include <string>
#include <vector>

#include "skiff/op_registry.h"

namespace skiff::ops {

// The attributes of `fused_lines`: a tree in postfix order, whose leaves are the variables of X in
// theirs. All are float32 and NHWC.
struct FusedLines {
  static constexpr size_t kMaxMembers = 32;

  struct Member {
    const OpDef* def = nullptr;  // null for a leaf
    std::any attrs{};
    size_t operands = 0;
    std::string result{};  // its name, for errors
  };

  std::vector<Member> members;
};

// Whether a forward operator on NHWC images can be a member, given that it has no other input.
bool WorksByLines(const std::any& attrs);

// A tree has no form as attributes, so a program can only name an operator that was declared with
// one, as the tests do. The passes set their own tree in each node.
[[gnu::visibility("default")]] void RegisterFusedLines(OpRegistry& ops, FusedLines tree = {});

}  // namespace skiff::ops
