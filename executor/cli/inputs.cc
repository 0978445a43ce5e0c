#include "inputs.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>

#include "fail.h"
#include "files.h"
#include "lod_text.h"
#include "npy.h"
#include "picture.h"
#include "random.h"
#include "text.h"

namespace skiff::cli {
namespace {

using Setting = std::optional<std::string_view>;

// What the arguments say of one input.
struct InputSpec {
  const VarDesc* var = nullptr;
  Setting file{}, shape{}, lod{}, mean{}, deviation{}, order{};

  std::string label() const { return fmt::format("input \"{}\"", var->name); }
};

// What may stand between an input's name and a value.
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

LoD ParseLoD(std::string_view text) {
  if (ExtensionOf(text) == ".npy") {
    const LoDTensor array = ReadNpy(text);
    if (array.rank() != 1 || !DTypeSet(kIndices).contains(array.dtype())) {
      Fail("{} holds {}, expected a list of integer lengths", text, ToString(array.meta()));
    }
    const LoDTensor lengths = array.Cast(DType::kInt64);
    const std::span values = lengths.data<int64_t>();
    return LoD::FromLengths({LoD::Level(values.begin(), values.end())});
  }
  return ParseLengths(text);
}

// One number stands for every channel.
std::vector<float> ParsePerChannel(std::string_view option, std::string_view text,
                                   size_t channels) {
  std::vector<float> values;
  for (const std::string_view part : Split(text, ',')) {
    values.push_back(ParseNumber<float>(part).value_or(NAN));
    if (!std::isfinite(values.back())) Fail("{} has \"{}\", expected a number", option, part);
  }
  if (values.size() == 1) values.resize(channels, values.front());
  if (values.size() != channels) {
    Fail("{} has {}, but the picture has {}", option, Count(std::ssize(values), "value"),
         Count(static_cast<int64_t>(channels), "channel"));
  }
  return values;
}

// Reorders first, so that mean and std follow the model's channels, as in PaddleOCR.
void Normalize(const InputSpec& spec, LoDTensor& picture) {
  const auto channels = static_cast<size_t>(picture.dims()[1]);
  const std::span values = picture.data<float>();
  const size_t area = values.size() / channels;
  const auto plane = [&](size_t c) { return values.subspan(c * area, area); };

  const std::string_view order = spec.order.value_or("rgb");
  if (order != "rgb" && order != "bgr") Fail("order is \"{}\", expected rgb or bgr", order);
  if (order == "bgr" && channels >= 3) std::ranges::swap_ranges(plane(0), plane(2));

  const std::vector mean = ParsePerChannel("mean", spec.mean.value_or("0"), channels);
  const std::vector deviation = ParsePerChannel("std", spec.deviation.value_or("1"), channels);
  for (size_t c = 0; c < channels; ++c) {
    if (deviation[c] == 0) Fail("std is 0 for channel {}", c);
    for (float& value : plane(c)) value = (value - mean[c]) / deviation[c];
  }
}

// `dims` is null to keep the picture's size.
LoDTensor PictureInput(const InputSpec& spec, std::string_view file, const Dims* dims) {
  if (dims != nullptr && (dims->size() != 4 || dims->front() != 1 || Numel(*dims) == 0)) {
    Fail("shape is {}, but a picture needs 1xCxHxW", ToString(*dims));
  }
  const Dims& wanted = dims != nullptr ? *dims : spec.var->dims;
  LoDTensor picture = ReadPicture(file, wanted.size() == 4 && wanted[1] > 0 ? wanted[1] : 3);
  if (dims != nullptr) picture = Resize(picture, wanted[2], wanted[3]);
  Normalize(spec, picture);
  const DType dtype = spec.var->dtype;
  return IsFloat(dtype) ? picture.Cast(dtype) : picture;
}

template <typename Narrow, typename Wide>
LoDTensor Narrowed(const LoDTensor& array) {
  for (const Wide value : array.data<Wide>()) {
    using Limits = std::numeric_limits<Narrow>;
    if (std::isfinite(value) && (value < Limits::lowest() || value > Limits::max())) {
      Fail("the {} value {} does not fit in {}", ToString(array.dtype()), value,
           ToString(DTypeOf<Narrow>()));
    }
  }
  return array.Cast(DTypeOf<Narrow>());
}

// Forgives the widths that NumPy chooses by default. The model refuses any other mismatch.
LoDTensor ConvertWidth(const LoDTensor& array, DType dtype) {
  const auto is = [&](DType from, DType to) { return array.dtype() == from && dtype == to; };
  if (is(DType::kFloat64, DType::kFloat32)) return Narrowed<float, double>(array);
  if (is(DType::kInt64, DType::kInt32)) return Narrowed<int32_t, int64_t>(array);
  if (is(DType::kInt32, DType::kInt64)) return array.Cast(dtype);
  return array;
}

// A tensor for each of the input's shapes, or the one in its file.
std::vector<LoDTensor> ReadValues(const InputSpec& spec, uint32_t seed) {
  if (!spec.file && !spec.shape) Fail("it needs {0}=FILE or {0}:shape=", spec.var->name);
  const std::string_view file = spec.file.value_or("");
  const bool is_picture = IsPictureFile(file);
  if (!is_picture && (spec.mean || spec.deviation || spec.order)) {
    Fail("mean, std and order are for .png and .jpg files");
  }
  if (!spec.shape) {
    if (file.empty()) Fail("the file's name is empty");
    return {is_picture ? PictureInput(spec, file, nullptr)
                       : ConvertWidth(ReadNpy(file), spec.var->dtype)};
  }
  if (spec.file && !is_picture) Fail("shape resizes pictures, but {} is not one", file);

  std::vector<LoDTensor> tensors;
  for (const Dims& dims : ParseShapes(*spec.shape, *spec.var)) {
    tensors.push_back(is_picture ? PictureInput(spec, file, &dims)
                                 : RandomInput(*spec.var, dims, seed));
  }
  return tensors;
}

std::vector<LoDTensor> ReadInput(const InputSpec& spec, uint32_t seed) {
  std::vector<LoDTensor> tensors = ReadValues(spec, seed);
  if (spec.lod) {
    const LoD lod = ParseLoD(*spec.lod);
    for (LoDTensor& tensor : tensors) tensor = tensor.WithLoD(lod);
  }
  return tensors;
}

}  // namespace

std::vector<Feeds> ReadFeeds(Arguments arguments, std::span<const VarDesc> inputs, uint32_t seed) {
  std::vector<Feeds> sets(1);
  for (const InputSpec& spec : ParseSpecs(arguments, inputs)) {
    const std::vector tensors = Within(spec.label(), [&] { return ReadInput(spec, seed); });
    if (sets.size() == 1) sets.resize(tensors.size(), Feeds(sets.front()));
    if (tensors.size() != 1 && tensors.size() != sets.size()) {
      Fail("{} has {} shapes, but another has {}", spec.label(), tensors.size(), sets.size());
    }
    for (size_t i = 0; i < sets.size(); ++i) sets[i][spec.var->name] = tensors[i % tensors.size()];
  }
  return sets;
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
