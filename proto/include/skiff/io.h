// Paddle's program and weight files. docs/files.md describes the layouts.
//
// Every function that saves replaces its file in one step: if it fails, the old file is whole.

#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "skiff/program.h"
#include "skiff/scope.h"

#pragma GCC visibility push(default)
namespace skiff {

enum class ProgramFormat : uint8_t {
  kBinary,
  kText,  // leaves out fields that skiff's schema does not know
};

// Reads binary, text or Paddle 3's JSON; the bytes tell which. A file may have 128 MiB, or as many
// as the environment variable SKIFF_MAX_PROGRAM_MB says.
Program ParseProgram(std::string_view bytes);
// Also reads PREFIX.pdiparams.info, in which Paddle 2 says which weights are frozen, and puts
// `stop_gradient` on those.
Program LoadProgram(const std::filesystem::path& file);

// Inference has no use for PREFIX.pdiparams.info.
enum class InfoFile : uint8_t { kRead, kIgnore };
Program LoadProgram(const std::filesystem::path& file, InfoFile info);

std::string SerializeProgram(const Program& program, ProgramFormat format = ProgramFormat::kBinary);
// Writes text if the name ends in .pbtxt.
void SaveProgram(const Program& program, const std::filesystem::path& file);

// The contents of one variable's file.
LoDTensor ParseTensor(std::string_view bytes);
std::string SerializeTensor(const LoDTensor& tensor);

// The contents of a combined weights file.
Scope ParseWeights(const Program& program, std::string_view bytes);
std::string SerializeWeights(const Program& program, const Scope& weights);

enum class MissingWeights : uint8_t { kRefuse, kSkip };

// Reads a combined file, or a folder with one file per variable, and checks each weight against its
// declaration. With `kSkip`, files that do not exist are no error.
Scope LoadWeights(const Program& program, const std::filesystem::path& path,
                  MissingWeights missing = MissingWeights::kRefuse);

enum class WeightLayout : uint8_t {
  kCombined,  // the path is a file
  kSeparate,  // the path is a folder
};

void SaveWeights(const Program& program, const Scope& weights, const std::filesystem::path& path,
                 WeightLayout layout = WeightLayout::kCombined);

struct ModelFiles {
  std::filesystem::path program;
  // What to give `LoadWeights`: the combined file if there is one, else the program's folder.
  std::filesystem::path weights;
};

// Finds a model from its folder, its program file, or that file's name without the extension.
// Links to folders are resolved, once, so that both paths stay with one model if a link moves.
ModelFiles FindModel(const std::filesystem::path& path);

// Notices that a file has been replaced. Make one for a program before reading it, and check it
// after reading the weights, to be sure that no other model was saved there in between.
class FileWatch {
 public:
  explicit FileWatch(std::filesystem::path file);

  // Throws `ErrorKind::kIo`.
  void RequireUnchanged() const;

 private:
  std::filesystem::path file_;
  std::string identity_;
};

}  // namespace skiff
#pragma GCC visibility pop
