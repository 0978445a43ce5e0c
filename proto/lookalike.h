// Recognises files that users mistake for a program or for weights, and explains what they are.

#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace skiff {

// Throws `ErrorKind::kFormat` if a file's first bytes show that it is such a file.
void RefuseLookalike(std::string_view start);

// Whether a file holds JSON that is not a Paddle 3 program, such as a configuration.
bool IsOtherJson(const std::filesystem::path& file);

// Returns a hint such as "net.onnx is an ONNX model; give …", based on the file names in `folder`.
// It is empty if the folder has no such file.
std::string LookalikeIn(const std::filesystem::path& folder);

}  // namespace skiff
