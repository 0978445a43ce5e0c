#pragma once

#include <string_view>

#include "framework/check.h"
#include "skiff/program.h"

namespace skiff {

// Reads an attribute without the operator's schema. Returns `fallback` if the attribute is absent,
// and throws `ErrorKind::kType` if `AttributeAs` cannot convert it to T.
template <typename T>
T AttrOr(const OpDesc& op, std::string_view name, const T& fallback = {}) {
  const Attribute* value = op.FindAttr(name);
  try {
    return value != nullptr ? AttributeAs<T>(*value) : fallback;
  } catch (const Error& error) {
    Fail(error.kind(), "attribute {} {}", name, error.what());
  }
}

}  // namespace skiff
