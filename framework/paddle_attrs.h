// The attributes that Paddle's tools and back ends put on operators of any type.

#pragma once

#include <string_view>

#include "skiff/attribute.h"
#include "skiff/program.h"

namespace skiff {

// Whether an attribute of this name cannot change a result, whatever its value.
bool IsInertAttr(std::string_view name);

// Whether it lets oneDNN compute in bfloat16. That is inert too, since the program has the casts.
bool AllowsBFloat16(const AttrDesc& attr);

// Returns the value for which an attribute of this name has no effect, or null if the name is not
// such an attribute.
const Attribute* NeutralValueOf(std::string_view name);

// Whether `value` means the same as `neutral`. The widths of numbers do not matter, a list is
// neutral if each of its items is, and an empty string always is.
bool IsNeutral(const Attribute& value, const Attribute& neutral);

// The release of Paddle that wrote a program, as in `ProgramDesc::version`. Releases before 1.6
// wrote no version, and are recognised by their attributes.
int64_t PaddleVersionOf(const ProgramDesc& program);

}  // namespace skiff
