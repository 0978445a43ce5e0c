#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "proto/pir/syntax.h"

namespace skiff::pir {

using Ints = std::vector<int32_t>;

// What a value has become in the translated program.
struct Binding {
  std::vector<std::string> names{};  // one variable, unless the value is a list
  // Paddle 3 passes as operands what Paddle 2 has as attributes. The next two fields let the
  // translation turn them back.
  std::optional<std::vector<Scalar>> constant{};
  std::vector<std::string> parts{};  // the scalars that it was put together from
};

class Bindings {
 public:
  // Throws for a value that is defined twice, or used before its definition.
  void Define(int64_t id, Binding binding);
  const Binding& Of(int64_t id) const;
  // Throws unless the value is one variable.
  const std::string& NameOf(int64_t id) const;

 private:
  std::unordered_map<int64_t, Binding> bindings_{{kAbsent, {}}};
};

// The operator that a row of the table makes of `op`, whose results must be defined. Null if there
// is no row, or if `op` has more operands than the row.
std::optional<OpDesc> ApplyTable(const Op& op, const Bindings& bindings);

// The numbers in an attribute that holds one or a list.
std::vector<Scalar> ScalarsOf(const Attribute& attribute);
// The same numbers as 32-bit integers. Larger ones are clamped.
Ints IntsOf(const Attribute& attribute);

}  // namespace skiff::pir
