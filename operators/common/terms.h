// Steps that many recipes share. Like a recipe, none of them depends on ranks, extents or types.

#pragma once

#include <initializer_list>
#include <string_view>

#include "skiff/dtype.h"
#include "skiff/recipe.h"

namespace skiff::ops {

Term CastTo(const Term& x, DType dtype);
// `x` in the type of `like`, which has the same shape.
Term CastLike(const Term& x, const Term& like);

// `x` itself, after a check that it has the type and the shape of `like`. Arithmetic on terms
// broadcasts, so an operator that must not do so needs this.
Term RequireLike(const Term& x, const Term& like);

// As `FullLike`, but with all the digits of a double, and optionally in another type.
Term Filled(const Term& like, double value);
Term Filled(const Term& like, double value, DType dtype);

// `x` where `condition` holds, and `y` elsewhere. All three have the same shape.
Term Select(const Term& condition, const Term& x, const Term& y);

// A term whose shape is that to which all of `terms` broadcast. Its elements mean nothing.
Term CommonShape(std::initializer_list<Term> terms);
Term ExpandLike(const Term& x, const Term& like);
// The adjoint of `ExpandLike`: sums `x` over the axes along which `like` would be broadcast.
Term SumLike(const Term& x, const Term& like);

Term Flattened(const Term& x);
// The axis stays, with an extent of 1.
Term SumAlong(const Term& x, int64_t axis);
Term SumOfAll(const Term& x);

// `indices` as int64, with the negative ones sent far out of range. A gather would count those from
// the end, and now refuses them.
Term WithoutWrapping(const Term& indices);

// The value of an attribute that Paddle's releases give as an integer, a float or a string.
double NumberIn(const OpDesc& op, std::string_view name, double fallback);

}  // namespace skiff::ops
