// The things that get mistaken for a program or for weights, and what to tell whoever brings one.

#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace skiff {

// Throws `ErrorKind::kFormat` if a file's first bytes show it to be one.
void RefuseLookalike(std::string_view start);

// Whether a file holds JSON that is no Paddle 3 program, such as a configuration.
bool IsOtherJson(const std::filesystem::path& file);

// As in "net.onnx is an ONNX model; give …", going by the names in `folder`. Empty if it has none.
std::string LookalikeIn(const std::filesystem::path& folder);

}  // namespace skiff
