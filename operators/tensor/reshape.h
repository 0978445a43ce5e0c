#pragma once

#include "skiff/recipe.h"
#include "skiff/shape.h"

namespace skiff::ops {

struct Assign {};

struct Unsqueeze {
  Dims axes;
};

// For recipes: the elements of `x` in the shape of `like`. Absent if `x` is.
Term ReshapeLike(const Term& x, const Term& like);

}  // namespace skiff::ops
