// Reads Python's pickle format as plain data. Nothing in a pickle is ever imported or called.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)  // for the tests
namespace skiff {

// The weights that the contents of a .pdiparams.info file mark with `stop_gradient: True` or
// `trainable: False`, in byte order. The file is a dictionary of dictionaries, pickled with a
// protocol from 2 to 5. Anything else, such as a pickle that names a class or a function, throws
// `ErrorKind::kFormat`.
std::vector<std::string> ParseFrozenWeights(std::string_view pickle);

}  // namespace skiff
#pragma GCC visibility pop
