// What training needs to tell about a program's operators, without their definitions.

#pragma once

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "framework/attr_or.h"
#include "skiff/program.h"

namespace skiff {

inline bool IsOneOf(const OpDesc& op, std::initializer_list<std::string_view> types) {
  return std::ranges::count(types, op.type) > 0;
}

// Exporters often end a model with an operator that only copies its input.
inline bool IsIdentity(const OpDesc& op) {
  return IsOneOf(op, {"assign", "share_data"}) ||
         (op.type == "scale" && op.Input("ScaleTensor").empty() && AttrOr(op, "scale", 1.0f) == 1 &&
          AttrOr(op, "bias", 0.0f) == 0);
}

inline bool IsReshape(const OpDesc& op) {
  return IsOneOf(op, {"flatten", "flatten2", "flatten_contiguous_range", "reshape", "reshape2",
                      "sequence_reshape", "squeeze", "squeeze2", "unsqueeze", "unsqueeze2"});
}

// The position of the last operator before `end` that writes `name`. A feed operator does not.
inline std::optional<size_t> WriterOf(const BlockDesc& block, const std::string& name, size_t end) {
  const auto holds = [&](const SlotDesc& slot) { return std::ranges::count(slot.vars, name) > 0; };
  while (end-- > 0) {
    const OpDesc& op = block.ops[end];
    if (!op.IsFeedOrFetch() && std::ranges::any_of(op.outputs, holds)) return end;
  }
  return std::nullopt;
}

}  // namespace skiff
