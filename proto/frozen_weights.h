// Which weights of an exported model are not to be trained. Paddle 3 marks them in its program.
// Paddle 2 clears the marks there, and keeps them in PREFIX.pdiparams.info.

#pragma once

#include <filesystem>
#include <string_view>

#include "skiff/program.h"

namespace skiff {

// Whether Paddle gives such a name only to buffers and other plain tensors, never to a parameter.
bool IsNamedLikeConstant(std::string_view name);

// Whether the inputs, results and weights all have `stop_gradient`. In that case the mark does not
// tell which weights are frozen.
bool MarksEveryTensor(const BlockDesc& block);

// Puts `stop_gradient` on the weights that the .pdiparams.info beside `program_file` marks, if
// there is one. Batch norm's statistics and weights named like constants are never trained and get
// no mark, so a program with nothing else frozen stays as it is.
void ApplyInfoFile(const std::filesystem::path& program_file, Program& program);

}  // namespace skiff
