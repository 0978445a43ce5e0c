#include <sstream>

#include "framework/check.h"
#include "proto/file.h"
#include "proto/lookalike.h"
#include "proto/tensor_record.h"
#include "skiff/io.h"

namespace skiff {
namespace {

namespace fs = std::filesystem;

void RequireEnd(const RecordReader& reader, std::string_view expected) {
  if (reader.remaining() == 0) return;
  Fail(ErrorKind::kFormat, "{} bytes follow {}", reader.remaining(), expected);
}

// Records hold no names, so only the type and shape can show that the weights belong to another
// model.
LoDTensor CheckDeclared(const VarDesc& var, LoDTensor tensor) {
  const TensorMeta declared{var.dtype, ToShape(var.dims)};
  // Paddle's quantiser declares float32 for the weights that it saves as int8, and declares vectors
  // for scales that it saves as scalars or as rows.
  if (var.dtype == DType::kFloat32 && tensor.dtype() == DType::kInt8)
    tensor = tensor.Cast(var.dtype);
  const bool is_row = tensor.rank() == 0 || tensor.dims() == Dims{1, tensor.numel()};
  if (is_row && var.dims == Dims{tensor.numel()}) tensor = tensor.Reshaped(var.dims);
  if (tensor.dtype() != var.dtype ||
      !(var.dims.empty() || MayBeEqual(declared.shape, ToShape(tensor.dims())))) {
    Fail(ErrorKind::kFormat, "the program declares {}, but the weights hold {}", declared,
         tensor.meta());
  }
  return tensor;
}

std::string Label(const VarDesc& var) { return Format("weight \"{}\"", var.name); }

LoDTensor ReadOnlyRecord(std::istream& stream) {
  RecordReader reader(stream);
  LoDTensor tensor = reader.Read();
  RequireEnd(reader, "the tensor");
  return tensor;
}

Scope ReadCombined(const Program& program, std::istream& stream) {
  RecordReader reader(stream);
  Scope weights;
  for (const VarDesc& var : program.Weights()) {
    try {
      weights.Set(var.name, CheckDeclared(var, reader.Read()));
    } catch (const Error& error) {
      throw error.In(Label(var));
    }
  }
  RequireEnd(reader, "the program's last weight; are these another model's weights?");
  return weights;
}

// The tensors to save, in order. Checking them all first means that a refusal writes nothing.
std::vector<LoDTensor> Collect(const Program& program, const Scope& weights) {
  std::vector<LoDTensor> tensors;
  for (const VarDesc& var : program.Weights()) {
    const LoDTensor& tensor = weights.Get(var.name);
    try {
      tensors.push_back(CheckDeclared(var, tensor));
    } catch (const Error& error) {
      throw error.In(Label(var));
    }
  }
  return tensors;
}

// A name may lead into a subfolder, but never out of `folder`.
fs::path FileOf(const VarDesc& var, const fs::path& folder) {
  const fs::path name(var.name);
  const bool plain = name.is_relative() && name.has_filename() &&
                     name.lexically_normal().string() == var.name && *name.begin() != ".." &&
                     name != "." && var.name.find('\0') == std::string::npos;
  Require(plain, "the {} has a name that cannot be a file in {}", Label(var), folder.string());
  return folder / name;
}

// For a folder that holds none of a program's weights, names a file there that the user may have
// meant.
std::string LikelyWeightsIn(const fs::path& folder) {
  const std::vector<fs::path> files =
      FilesIn(folder, [](const fs::path& file) { return HasExtension(file, ".pdiparams"); });
  if (files.empty()) return LookalikeIn(folder);
  return Format("{} is read only beside a program of its name, or if it is given itself",
                files.front().filename().string());
}

Scope ReadSeparate(const Program& program, const fs::path& folder, MissingWeights missing) {
  const std::vector<VarDesc> vars = program.Weights();
  Scope weights;
  std::vector<std::string> absent;
  for (const VarDesc& var : vars) {
    const fs::path file = FileOf(var, folder);
    if (std::error_code error; !fs::exists(file, error)) {
      absent.push_back(var.name);
      continue;
    }
    std::ifstream stream = OpenRegularFile(file);
    try {
      weights.Set(var.name, CheckDeclared(var, ReadOnlyRecord(stream)));
    } catch (const Error& error) {
      throw error.In(file.string());
    }
  }
  if (!vars.empty() && absent.size() == vars.size()) {
    if (const std::string likely = LikelyWeightsIn(folder); !likely.empty())
      Log(Severity::kWarning, Format("no weights were found in {}: {}", folder.string(), likely));
  }
  if (!absent.empty() && missing == MissingWeights::kRefuse) {
    Fail(ErrorKind::kNotFound,
         "{} has no combined weights file, and no file for {} of the {} weights, such as \"{}\"",
         folder.string(), absent.size(), vars.size(), absent.front());
  }
  return weights;
}

}  // namespace

LoDTensor ParseTensor(std::string_view bytes) {
  std::istringstream stream{std::string(bytes)};
  return ReadOnlyRecord(stream);
}

std::string SerializeTensor(const LoDTensor& tensor) {
  return BytesOf([&](std::ostream& stream) { WriteRecord(tensor, stream); });
}

Scope ParseWeights(const Program& program, std::string_view bytes) {
  std::istringstream stream{std::string(bytes)};
  return ReadCombined(program, stream);
}

std::string SerializeWeights(const Program& program, const Scope& weights) {
  return BytesOf([&](std::ostream& stream) {
    for (const LoDTensor& tensor : Collect(program, weights)) WriteRecord(tensor, stream);
  });
}

Scope LoadWeights(const Program& program, const fs::path& path, MissingWeights missing) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) return ReadSeparate(program, WithoutLinks(path), missing);
  if (missing == MissingWeights::kSkip && !fs::exists(path, ignored)) return {};
  std::ifstream stream = OpenRegularFile(path);
  try {
    return ReadCombined(program, stream);
  } catch (const Error& error) {
    throw error.In(path.string());
  }
}

void SaveWeights(const Program& program, const Scope& weights, const fs::path& path,
                 WeightLayout layout) {
  const std::vector<LoDTensor> tensors = Collect(program, weights);
  if (layout == WeightLayout::kCombined) {
    ReplaceFile(path, [&](std::ostream& out) {
      for (const LoDTensor& tensor : tensors) WriteRecord(tensor, out);
    });
    return;
  }
  std::vector<fs::path> files;
  for (const VarDesc& var : program.Weights()) files.push_back(FileOf(var, path));
  for (size_t i = 0; i < files.size(); ++i) {
    ReplaceFile(files[i], [&](std::ostream& out) { WriteRecord(tensors[i], out); });
  }
}

}  // namespace skiff
