#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace skiff::pir {

// Describes how an operator of Paddle 3 is translated into one of a ProgramDesc. `operands`,
// `results` and `attrs` are lists of words, separated by spaces.
struct Row {
  std::string_view name;    // without "pd_op.", and without the "_" of a form that works in place
  std::string_view type{};  // empty if it is the same

  // By position:
  //   Slot                   the operand goes in this slot
  //   int:name/Slot/List     a constant becomes the attribute `name`, which may also be a `float`
  //                          or `ints`. Anything else goes in Slot, or in List if it was put
  //                          together from scalars. With neither, the attribute names the variable.
  //   -                      it is left out
  std::string_view operands = "X";
  std::string_view results = "Out";  // slots or -, by position; any further ones are left out

  // Attributes keep their names, but for:
  //   old>new                renamed
  //   -name                  dropped
  //   ?name                  dropped if it is an empty list
  //   name=true, name=false  added
  std::string_view attrs{};
};

// Returns every row, with its `type` filled in.
const std::vector<Row>& AllRows();
std::optional<Row> FindRow(std::string_view name);

}  // namespace skiff::pir
