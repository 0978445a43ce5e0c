#pragma once

#include "skiff/recipe.h"
#include "skiff/shape.h"

namespace skiff::ops {

struct Assign {};

struct Squeeze {
  Dims axes;
};

struct Unsqueeze {
  Dims axes;
};

// For recipes: reshapes `x` to the shape of `like`. The result is absent if `x` is.
Term ReshapeLike(const Term& x, const Term& like);

}  // namespace skiff::ops
