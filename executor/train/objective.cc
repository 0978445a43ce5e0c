#include "skiff/train/objective.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <optional>

#include "executor/train/class_scores.h"
#include "executor/train/differentiable.h"
#include "executor/train/freezing.h"
#include "framework/check.h"
#include "framework/schema.h"
#include "skiff/export.h"
#include "skiff/layers.h"
#include "skiff/optimizer.h"

namespace skiff::train {
namespace {

constexpr const char* kLabel = "label";
// Paddle's default ignore_index: a sample with this label does not count.
constexpr double kIgnoredClass = -100;

constexpr std::string_view kHasOwnOptimizer =
    "the program holds its own optimiser, and is run as it is";

// A variable that the model computes takes precedence over a built-in loss of the same name.
bool Computes(const Program& model, const std::string& name) {
  const auto holds = [&](const SlotDesc& slot) { return std::ranges::count(slot.vars, name) > 0; };
  return std::ranges::any_of(model.global_block().ops, [&](const OpDesc& op) {
    return std::ranges::any_of(op.outputs, holds);
  });
}

LoDTensor Conform(const LoDTensor& label, DType dtype, const Dims& dims) {
  return (label.dtype() == dtype ? label : label.Cast(dtype)).Reshaped(dims).WithLoD(label.lod());
}

Variable DeclareLabel(Builder& builder, const LoDTensor& label) {
  return builder.Data(kLabel, Dims(label.dims().size(), -1), {.dtype = label.dtype()});
}

void RequireClasses(const LoDTensor& label, Dim classes) {
  const LoDTensor wide = label.Cast(DType::kFloat64);
  const auto count = static_cast<double>(classes.Or(INT32_MAX).value());
  for (const double value : wide.data<double>()) {
    if (value == kIgnoredClass || (value >= 0 && value < count && value == std::floor(value)))
      continue;
    Fail("input \"{}\" holds {}, expected a class from 0 to {}", kLabel, value,
         ToString(classes - 1));
  }
}

void RequireProbabilities(const LoDTensor& label) {
  constexpr double kRounding = 1e-3;
  const LoDTensor wide = label.Cast(DType::kFloat64);
  for (const double value : wide.data<double>()) {
    if (value >= -kRounding && value <= 1 + kRounding) continue;
    Fail("input \"{}\" holds {}, but with the output's shape it must hold probabilities", kLabel,
         value);
  }
}

Variable MoveAxisLast(const Variable& x, int64_t axis, int rank) {
  if (axis == rank - 1) return x;
  layers::Ints order(static_cast<size_t>(rank));
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
  return layers::Transpose(x, order);
}

Variable AppendCrossEntropy(const Variable& output, const TensorMeta& meta, LoDTensor& label) {
  Builder& builder = output.builder();
  const ClassScores scores = FindClassScores(builder.main(), output, meta.rank());
  const int64_t axis = scores.axis;
  if (axis < 1 || axis >= meta.rank() || meta.shape[static_cast<size_t>(axis)].Is(1)) {
    Fail("cross_entropy needs a batch and two or more classes, but the output \"{}\" is {}",
         output.name(), ToString(meta));
  }
  const Dim classes = meta.shape[static_cast<size_t>(axis)];

  // Users leave out the axis of the classes, and any axes of extent 1 after it.
  Dims dims = label.dims();
  const bool soft = label.rank() == meta.rank() && dims[static_cast<size_t>(axis)] > 1;
  if (label.rank() < meta.rank()) {
    dims.resize(meta.shape.size() - 1, 1);
    dims.insert(dims.begin() + axis, 1);
  }
  Shape expected = meta.shape;
  expected.front() = Dim();
  if (!soft) expected[static_cast<size_t>(axis)] = 1;
  if (!MayBeEqual(ToShape(dims), expected)) {
    Fail(R"(input "{}" has the shape {}, expected a class for each prediction in "{}", {})", kLabel,
         ToString(label.dims()), output.name(), ToString(meta));
  }
  if (soft) {
    RequireProbabilities(label);
  } else {
    RequireClasses(label, classes);
  }
  label = Conform(label, soft ? meta.dtype : DType::kInt64, dims);

  const Variable target = DeclareLabel(builder, label);
  return scores.logits
             ? layers::SoftmaxCrossEntropy(builder.Var(scores.name), target, static_cast<int>(axis))
             : layers::CrossEntropy(MoveAxisLast(output, axis, meta.rank()),
                                    MoveAxisLast(target, axis, meta.rank()));
}

Variable AppendSquaredError(const Variable& output, const TensorMeta& meta, LoDTensor& label) {
  if (meta.rank() == 0) Fail("mse needs a batch, but the output \"{}\" is a scalar", output.name());
  const Shape given = ToShape(std::span(label.dims()).subspan(1));
  const std::span wanted = std::span(meta.shape).subspan(1);
  if (given.size() == wanted.size() ? !MayBeEqual(given, wanted)
                                    : !Numel(given).MayBe(Numel(wanted))) {
    Fail(R"(input "{}" has the shape {}, but the output "{}" has {})", kLabel,
         ToString(label.dims()), output.name(), ToString(meta.shape));
  }
  label = Conform(label, meta.dtype, label.dims());
  // The labels are reshaped at run time, so that [N] never broadcasts against [N, 1].
  const Variable target = DeclareLabel(output.builder(), label);
  return layers::SquaredError(output, layers::Reshape(target, layers::ShapeOf(output)));
}

Variable AppendLosses(const Program& model, const std::string& loss, Builder& builder,
                      Feeds& data) {
  if (Computes(model, loss)) return builder.Var(loss);
  const std::vector<std::string> outputs = model.Outputs();
  if (outputs.empty()) Fail("the model has no output to apply {} to", loss);
  const Variable output = builder.Var(outputs.front());
  // A loop hides the rank from the builder, but an export declares it.
  const VarDesc* declared = model.global_block().FindVar(output.name());
  const std::optional<TensorMeta> meta =
      output.meta() || declared == nullptr ? output.meta() : DeclaredMeta(*declared);
  if (!meta) Fail("the rank of the output \"{}\" is unknown; declare its dims", output.name());
  const auto label = data.find(kLabel);
  if (label == data.end()) Fail("the loss {} needs the labels as the input \"{}\"", loss, kLabel);
  if (label->second.rank() == 0) Fail("input \"{}\" is a scalar, expected a batch", kLabel);
  const auto append = loss == "mse" ? AppendSquaredError : AppendCrossEntropy;
  return append(output, *meta, label->second);
}

bool HasEmptySequence(const Feeds& data) {
  for (const auto& [name, tensor] : data) {
    for (const LoD::Level& lengths : tensor.lod().lengths()) {
      if (std::ranges::count(lengths, 0) > 0) return true;
    }
  }
  return false;
}

// A batch of empty sequences has no losses, so a plain mean would be NaN and end the run. Ranks
// weight their losses by the divisor, so it is clipped to a tiny value and not to 1.
Variable MeanOrZero(const Variable& losses) {
  const Variable count = layers::ReduceSum(layers::FillLike(losses, 1));
  return layers::ReduceSum(losses) / layers::Clip(count, 1e-7f, std::numeric_limits<float>::max());
}

// A feed may bring a LoD that was not declared, and shape rules need to know of it.
void DeclareLoDs(const Feeds& data, Program& program) {
  program.Edit([&](ProgramDesc& desc) {
    for (VarDesc& var : desc.blocks[0].vars) {
      const auto input = data.find(var.name);
      if (input != data.end()) var.lod_level = input->second.lod().levels();
    }
  });
}

// Throws unless `loss` is one that `ObjectiveOptions` allows for this model.
void RequireValidLoss(const Program& model, const std::string& loss) {
  if (Computes(model, loss)) return;
  Require(loss == "mse" || loss == "cross_entropy",
          "ObjectiveOptions::loss is \"{}\", expected mse, cross_entropy or a variable that the "
          "program computes",
          loss);
  Require(!HasOptimizer(model), "{}, so ObjectiveOptions::loss must be one of its variables",
          kHasOwnOptimizer);
  Require(model.global_block().FindVar(kLabel) == nullptr,
          "the program has a variable \"{}\" already; give its own loss as ObjectiveOptions::loss",
          kLabel);
}

}  // namespace

bool HasOptimizer(const Program& program) {
  const auto updates = [](const OpDesc& op) { return !op.Output("ParamOut").empty(); };
  return std::ranges::any_of(program.desc().blocks, [&](const BlockDesc& block) {
    return std::ranges::any_of(block.ops, updates);
  });
}

std::vector<VarDesc> ConstantRates(const Program& program) {
  std::vector<VarDesc> rates = program.Weights();
  std::erase_if(rates, [&](const VarDesc& var) {
    return !var.name.starts_with("learning_rate") || Computes(program, var.name);
  });
  return rates;
}

std::vector<VarDesc> TrainingInputs(const Program& model, const std::string& loss) {
  RequireValidLoss(model, loss);
  std::vector<VarDesc> inputs = model.Inputs();
  // These are the widest types, so a reader that converts to them keeps the labels' values.
  if (!Computes(model, loss))
    inputs.push_back({.name = kLabel, .dtype = loss == "mse" ? DType::kFloat64 : DType::kInt64});
  return inputs;
}

Objective BuildObjective(const Program& model, Feeds& data, const ObjectiveOptions& options) {
  RequireValidLoss(model, options.loss);
  Objective objective{Differentiable(model), options.startup, options.loss};
  if (HasOptimizer(model)) {
    Require(!options.optimizer, "{}, so ObjectiveOptions::optimizer cannot apply",
            kHasOwnOptimizer);
    Require(options.freeze.empty() && options.unfreeze.empty(),
            "{}, so ObjectiveOptions::freeze and ObjectiveOptions::unfreeze cannot apply",
            kHasOwnOptimizer);
    return objective;
  }
  ApplyFreezing(objective.main, options.freeze, options.unfreeze,
                /*warns=*/!FedInputs(model).empty());
  DeclareLoDs(data, objective.main);
  const OpRegistry& ops = options.ops != nullptr ? *options.ops : BuiltinOps();
  Builder builder(objective.main, objective.startup, ops);
  const Variable losses = AppendLosses(model, options.loss, builder, data);
  const Variable loss = HasEmptySequence(data) ? MeanOrZero(losses) : layers::Mean(losses);
  if (options.optimizer.value_or(Adam(0.001f)).Minimize(loss).empty()) {
    Fail("there is nothing to train: the loss depends on no trainable weight{}",
         options.freeze.empty()
             ? "; ObjectiveOptions::unfreeze trains weights that the model marks as frozen"
             : "");
  }
  objective.loss = loss;
  if (!Computes(model, options.loss) && !FedInputs(model).empty()) {
    // If a program has feed operators, every input needs one. This one goes at the end, so that the
    // other operators keep their numbers.
    objective.main.Edit([](ProgramDesc& desc) {
      desc.blocks[0].ops.push_back({.type = "feed", .outputs = {{"Out", {kLabel}}}});
    });
  }
  return objective;
}

}  // namespace skiff::train
