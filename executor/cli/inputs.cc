#include "inputs.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>

#include "executor/data/files.h"
#include "executor/data/lod_text.h"
#include "framework/check.h"
#include "proto/file.h"
#include "random.h"
#include "skiff/data/npy.h"
#include "skiff/data/picture.h"
#include "text.h"

namespace skiff::cli {
namespace {

using Setting = std::optional<std::string_view>;

// The settings that the arguments give for one input.
struct InputSpec {
  const VarDesc* var = nullptr;
  Setting file{}, shape{}, lod{}, mean{}, deviation{}, order{};

  std::string label() const { return fmt::format("input \"{}\"", var->name); }
};

// The text between an input's name and a value, and the setting that it selects.
struct Form {
  std::string_view infix;
  Setting InputSpec::* setting;
};

constexpr std::array<Form, 6> kForms = {{{"=", &InputSpec::file},
                                         {":shape=", &InputSpec::shape},
                                         {":lod=", &InputSpec::lod},
                                         {":mean=", &InputSpec::mean},
                                         {":std=", &InputSpec::deviation},
                                         {":order=", &InputSpec::order}}};

[[noreturn]] void FailUnmatched(std::string_view argument, std::span<const VarDesc> inputs) {
  std::vector<std::string> names;
  for (const VarDesc& var : inputs) {
    if (argument.starts_with(var.name + ':')) {
      Fail(R"(input "{}": "{}" is none of shape=, lod=, mean=, std= and order=)", var.name,
           argument.substr(var.name.size() + 1));
    }
    names.push_back('"' + var.name + '"');
  }
  Fail(R"("{}" is not NAME=FILE or NAME:OPTION=VALUE for any input; the program takes {})",
       argument, names.empty() ? "none" : Join(names));
}

// Names and paths may both hold ':' and '=', so an argument is matched against the declared names,
// and the longest that fits wins.
std::vector<InputSpec> ParseSpecs(Arguments arguments, std::span<const VarDesc> inputs) {
  std::vector<InputSpec> specs;
  for (const std::string_view argument : arguments) {
    const VarDesc* var = nullptr;
    const Form* form = nullptr;
    for (const VarDesc& input : inputs) {
      if (var != nullptr && var->name.size() >= input.name.size()) continue;
      for (const Form& candidate : kForms) {
        if (!argument.starts_with(input.name + std::string(candidate.infix))) continue;
        var = &input;
        form = &candidate;
      }
    }
    if (var == nullptr) FailUnmatched(argument, inputs);

    auto spec = std::ranges::find(specs, var, &InputSpec::var);
    if (spec == specs.end()) spec = specs.insert(spec, {var});
    Setting& setting = (*spec).*(form->setting);
    if (setting) Fail("{}: {}{} is given twice", spec->label(), var->name, form->infix);
    setting = argument.substr(var->name.size() + form->infix.size());
  }
  return specs;
}

Dims ParseShape(std::string_view text) {
  Dims dims;
  for (const std::string_view part : Split(text, 'x')) {
    dims.push_back(ParseNumber<int64_t>(part).value_or(-1));
    if (dims.back() < 0) Fail("shape is \"{}\", expected extents as in 1x3x48x320", text);
  }
  return dims;
}

// An empty text is the shape of a scalar.
std::vector<Dims> ParseShapes(std::string_view text, const VarDesc& var) {
  std::vector<Dims> shapes;
  for (const std::string_view part : Split(text, ',')) shapes.push_back(ParseShape(part));
  if (shapes.empty()) shapes.emplace_back();
  for (const Dims& dims : shapes) {
    if (var.dims.empty() || dims.size() == var.dims.size()) continue;
    Fail("shape is {}, expected rank {} as in {}, with x between extents", ToString(dims),
         var.dims.size(), ToString(ToShape(var.dims)));
  }
  return shapes;
}

bool IsInteger(DType dtype) { return !IsFloat(dtype) && dtype != DType::kBool; }

LoD ParseLoD(std::string_view text) {
  if (HasExtension(text, ".npy")) {
    const LoDTensor array = data::ReadNpy(text);
    if (array.rank() != 1 || !IsInteger(array.dtype())) {
      Fail("{} holds {}, expected a list of integer lengths", text, ToString(array.meta()));
    }
    const LoDTensor lengths = array.Cast(DType::kInt64);
    const std::span values = lengths.data<int64_t>();
    return LoD::FromLengths({LoD::Level(values.begin(), values.end())});
  }
  return ParseLengths(text);
}

data::NormalizeOptions ParseNormalization(const InputSpec& spec) {
  const std::string_view order = spec.order.value_or("rgb");
  if (order != "rgb" && order != "bgr") Fail("order is \"{}\", expected rgb or bgr", order);
  return {.bgr = order == "bgr",
          .mean = ParseNumbers("mean", spec.mean.value_or("0")),
          .stddev = ParseNumbers("std", spec.deviation.value_or("1"))};
}

LoDTensor ToBytes(const LoDTensor& picture) {
  LoDTensor bytes(DType::kUint8, picture.dims());
  std::ranges::transform(picture.data<float>(), bytes.data<uint8_t>().begin(),
                         [](float value) { return Saturate<uint8_t>(std::round(value * 255)); });
  return bytes;
}

// `dims` is null to keep the picture's size.
LoDTensor PictureInput(const InputSpec& spec, std::string_view contents, const Dims* dims,
                       const MemoryLimit& limit) {
  if (dims != nullptr && (dims->size() != 4 || dims->front() != 1 || Numel(*dims) == 0)) {
    Fail("shape is {}, but a picture needs 1xCxHxW", ToString(*dims));
  }
  const DType dtype = spec.var->dtype;
  if (dtype == DType::kUint8 && (spec.mean || spec.deviation)) {
    Fail("mean and std cannot apply to a uint8 input, which gets values from 0 to 255");
  }
  const Dims& wanted = dims != nullptr ? *dims : spec.var->dims;
  const data::PictureOptions options{
      .channels = wanted.size() == 4 && wanted[1] > 0 ? wanted[1] : 3,
      .check_memory = [&](const std::string& what, int64_t bytes) {
        limit.Check(what, bytes, std::ssize(contents));
      }};
  LoDTensor picture = Within(std::string(spec.file.value_or("")),
                             [&] { return data::DecodePicture(contents, options); });
  if (dims != nullptr) {
    limit.Check("its shape", (Dim(Numel(wanted)) * 4).value());
    picture = data::Resize(picture, wanted[2], wanted[3]);
  }
  data::Normalize(picture, ParseNormalization(spec));
  if (dtype == DType::kUint8) return ToBytes(picture);
  return IsFloat(dtype) ? picture.Cast(dtype) : picture;
}

// Returns a tensor for each of the input's shapes, or else the tensor in its file.
std::vector<LoDTensor> ReadValues(const InputSpec& spec, const ValueOptions& options) {
  if (!spec.file && !spec.shape) Fail("it needs {0}=FILE or {0}:shape=", spec.var->name);
  const std::string file(spec.file.value_or(""));
  if (spec.file && file.empty()) Fail("the file's name is empty");
  const std::string contents = spec.file ? ReadFile(file) : "";
  const bool is_picture = data::IsPicture(contents);
  LoDTensor array;
  if (spec.file && !is_picture) array = Within(file, [&] { return data::DecodeNpy(contents); });
  if (!is_picture && (spec.mean || spec.deviation || spec.order)) {
    Fail("mean, std and order are for pictures, such as .png and .jpg files");
  }
  if (!spec.shape) {
    return {is_picture ? PictureInput(spec, contents, nullptr, options.limit)
                       : Within(file, [&] { return data::ConvertWidth(array, spec.var->dtype); })};
  }
  if (spec.file && !is_picture) Fail("shape resizes pictures, but {} is not one", file);

  std::vector<LoDTensor> tensors;
  for (const Dims& dims : ParseShapes(*spec.shape, *spec.var)) {
    tensors.push_back(is_picture ? PictureInput(spec, contents, &dims, options.limit)
                                 : RandomInput(*spec.var, dims, options));
  }
  return tensors;
}

std::vector<LoDTensor> ReadInput(const InputSpec& spec, const ValueOptions& options) {
  std::vector<LoDTensor> tensors = ReadValues(spec, options);
  if (spec.lod) {
    const LoD lod = ParseLoD(*spec.lod);
    for (LoDTensor& tensor : tensors) tensor = tensor.WithLoD(lod);
  }
  return tensors;
}

}  // namespace

std::vector<Feeds> ReadFeeds(Arguments arguments, std::span<const VarDesc> inputs,
                             const ValueOptions& options) {
  std::vector<Feeds> sets(1);
  for (const InputSpec& spec : ParseSpecs(arguments, inputs)) {
    const std::vector tensors = Within(spec.label(), [&] { return ReadInput(spec, options); });
    if (sets.size() == 1) sets.resize(tensors.size(), Feeds(sets.front()));
    if (tensors.size() != 1 && tensors.size() != sets.size()) {
      Fail("{} has {} shapes, but another has {}", spec.label(), tensors.size(), sets.size());
    }
    for (size_t i = 0; i < sets.size(); ++i) sets[i][spec.var->name] = tensors[i % tensors.size()];
  }
  return sets;
}

std::vector<std::string> CompleteInputs(Arguments given, Arguments earlier,
                                        std::span<const VarDesc> inputs) {
  std::vector<std::string> arguments(given.begin(), given.end());
  const std::vector<InputSpec> specs = ParseSpecs(given, inputs);
  for (const InputSpec& before : ParseSpecs(earlier, inputs)) {
    const auto found = std::ranges::find(specs, before.var, &InputSpec::var);
    const InputSpec now = found != specs.end() ? *found : InputSpec{};
    if (now.file && now.file != before.file) continue;
    for (const auto& [infix, setting] : kForms) {
      const Setting& value = before.*setting;
      if (value && !(now.*setting))
        arguments.push_back(fmt::format("{}{}{}", before.var->name, infix, *value));
    }
  }
  return arguments;
}

Shapes ReadShapes(Arguments arguments, std::span<const VarDesc> inputs) {
  Shapes shapes;
  for (const InputSpec& spec : ParseSpecs(arguments, inputs)) {
    Within(spec.label(), [&] {
      if (!spec.shape || spec.file || spec.lod || spec.mean || spec.deviation || spec.order) {
        Fail("this command takes {}:shape= alone", spec.var->name);
      }
      const std::vector<Dims> list = ParseShapes(*spec.shape, *spec.var);
      if (list.size() > 1) Fail("this command takes one shape, not {}", list.size());
      shapes[spec.var->name] = list.front();
    });
  }
  return shapes;
}

}  // namespace skiff::cli
