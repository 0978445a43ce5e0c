#include "train/objective.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <optional>
#include <set>

#include "fail.h"
#include "flags.h"
#include "loading.h"
#include "logging.h"
#include "skiff/io.h"
#include "skiff/layers.h"
#include "skiff/optimizer.h"
#include "text.h"
#include "train/class_scores.h"

namespace skiff::cli {
namespace {

constexpr const char* kLabel = "label";
// Paddle's class for a sample that is not to count.
constexpr double kIgnoredClass = -100;

bool Writes(const OpDesc& op, const std::string& name) {
  return std::ranges::any_of(
      op.outputs, [&](const SlotDesc& slot) { return std::ranges::count(slot.vars, name) > 0; });
}

// Whether --loss is a variable, which wins over a loss of the same name.
bool HasOwnLoss(const Program& model) {
  return std::ranges::any_of(model.global_block().ops,
                             [](const OpDesc& op) { return Writes(op, FLAGS_loss); });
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
  // Whatever the extents turn out to be, [N] must never broadcast against [N, 1].
  const Variable target = DeclareLabel(output.builder(), label);
  return layers::SquaredError(output, layers::Reshape(target, layers::ShapeOf(output)));
}

Variable AppendLosses(const Program& model, Builder& builder, Feeds& data) {
  if (HasOwnLoss(model)) return builder.Var(FLAGS_loss);
  const std::vector<std::string> outputs = model.Outputs();
  if (outputs.empty()) Fail("the model has no output to apply {} to", FLAGS_loss);
  const Variable output = builder.Var(outputs.front());
  const std::optional<TensorMeta>& meta = output.meta();
  if (!meta) Fail("the rank of the output \"{}\" is unknown; declare its dims", output.name());
  const auto label = data.find(kLabel);
  if (label == data.end()) Fail("--loss={} needs the labels, as {}=FILE.npy", FLAGS_loss, kLabel);
  if (label->second.rank() == 0) Fail("input \"{}\" is a scalar, expected a batch", kLabel);
  const auto append = FLAGS_loss == "mse" ? AppendSquaredError : AppendCrossEntropy;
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

// A batch of empty sequences has no losses. Their plain mean would be NaN, and end the run. The
// divisor is also what several ranks weight their losses by, so it stays next to nothing.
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

float Amount(std::string_view flag, double value) {
  if (value >= 0 && value <= std::numeric_limits<float>::max()) return static_cast<float>(value);
  Fail("--{} is {}, expected at least 0 and within the range of float32", flag, value);
}

Optimizer OptimizerFromFlags() {
  const float rate = Amount("lr", FLAGS_lr);
  const Regularization regularization{.clip_global_norm = Amount("clip_norm", FLAGS_clip_norm),
                                      .weight_decay = Amount("weight_decay", FLAGS_weight_decay)};
  if (FLAGS_optimizer == "sgd") return Sgd(rate, regularization);
  if (FLAGS_optimizer == "momentum") return Momentum(rate, regularization);
  if (FLAGS_optimizer == "adam") return Adam(rate, regularization);
  if (FLAGS_optimizer == "adamw") return AdamW(rate, regularization);
  Fail("--optimizer is \"{}\", expected sgd, momentum, adam or adamw", FLAGS_optimizer);
}

// Names the weights of an export that stay as they are, although --freeze did not ask for that.
void WarnOfConstants(const Program& program) {
  std::set<std::string> statistics;
  for (const OpDesc& op : program.global_block().ops) {
    if (!op.type.ends_with("batch_norm")) continue;
    for (const char* slot : {"Mean", "Variance"}) {
      statistics.insert(op.Input(slot).begin(), op.Input(slot).end());
    }
  }
  std::vector<std::string> names;
  for (const VarDesc& var : program.Weights()) {
    if (var.stop_gradient && !statistics.contains(var.name)) names.push_back(var.name);
  }
  if (!names.empty())
    Warn("these weights are constants or frozen in the model, and are not trained: " + Join(names));
}

void RequireNothingToAdd(const Program& model) {
  constexpr std::string_view kCause = "the program holds its own optimiser, and is run as it is";
  if (!HasOwnLoss(model)) Fail("{}, so --loss must be one of its variables", kCause);
  for (const char* flag : {"optimizer", "lr", "weight_decay", "clip_norm", "freeze", "unfreeze"}) {
    if (IsGiven(flag)) Fail("{}, so --{} cannot apply", kCause, flag);
  }
}

}  // namespace

bool HasOptimizer(const Program& program) {
  return std::ranges::any_of(program.global_block().ops,
                             [](const OpDesc& op) { return !op.Output("ParamOut").empty(); });
}

std::vector<VarDesc> TrainingInputs(const Program& model) {
  std::vector<VarDesc> inputs = model.Inputs();
  if (HasOwnLoss(model)) return inputs;
  if (FLAGS_loss != "mse" && FLAGS_loss != "cross_entropy") {
    Fail("--loss is \"{}\", expected mse, cross_entropy or a variable that the program computes",
         FLAGS_loss);
  }
  if (HasOptimizer(model)) RequireNothingToAdd(model);
  if (model.global_block().FindVar(kLabel) != nullptr) {
    Fail("the program has a variable \"{}\" already; give its own loss as --loss", kLabel);
  }
  // Nothing is narrowed to these types on reading, so the labels keep their values.
  inputs.push_back(
      {.name = kLabel, .dtype = FLAGS_loss == "mse" ? DType::kFloat64 : DType::kInt64});
  return inputs;
}

Objective BuildObjective(const Program& model, Feeds& data) {
  Objective objective{Differentiable(model),
                      FLAGS_startup.empty() ? Program() : LoadProgram(FLAGS_startup), FLAGS_loss};
  if (HasOptimizer(model)) {
    RequireNothingToAdd(model);
    return objective;
  }
  const Optimizer optimizer = OptimizerFromFlags();
  for (const std::string_view pattern : Split(FLAGS_unfreeze, ',')) {
    Within("--unfreeze", [&] { Unfreeze(objective.main, std::string(pattern)); });
  }
  if (!FedInputs(model).empty()) WarnOfConstants(objective.main);
  for (const std::string_view pattern : Split(FLAGS_freeze, ',')) {
    Within("--freeze", [&] { Freeze(objective.main, std::string(pattern)); });
  }
  DeclareLoDs(data, objective.main);
  Builder builder(objective.main, objective.startup);
  const Variable losses = AppendLosses(model, builder, data);
  const Variable loss = HasEmptySequence(data) ? MeanOrZero(losses) : layers::Mean(losses);
  if (optimizer.Minimize(loss).empty()) {
    Fail("there is nothing to train: the loss depends on no weight that is not frozen{}",
         FLAGS_freeze.empty() ? "; --unfreeze=PATTERN trains those that the model marks" : "");
  }
  objective.loss = loss;
  if (!HasOwnLoss(model) && !FedInputs(model).empty()) {
    // Where there are feed operators, each input needs one. At the end, it shifts no position.
    objective.main.Edit([](ProgramDesc& desc) {
      desc.blocks[0].ops.push_back({.type = "feed", .outputs = {{"Out", {kLabel}}}});
    });
  }
  return objective;
}

}  // namespace skiff::cli
