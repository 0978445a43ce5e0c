#include <algorithm>

#include "command.h"
#include "executor/train/differentiable.h"
#include "flags.h"
#include "framework/check.h"
#include "saving.h"
#include "skiff/backward.h"
#include "skiff/export.h"

namespace skiff::cli {
namespace {

using Names = std::vector<std::string>;

Names ParseDistinct(std::string_view flag, const std::string& list, const Program& program) {
  Names names = ParseNames(flag, list, program);
  for (const std::string& name : names) {
    if (std::ranges::count(names, name) > 1) Fail("--{} names \"{}\" twice", flag, name);
  }
  return names;
}

std::vector<Variable> VariablesOf(Builder& builder, const Names& names) {
  std::vector<Variable> variables;
  variables.reserve(names.size());
  for (const std::string& name : names) variables.push_back(builder.Var(name));
  return variables;
}

std::optional<TensorMeta> MetaIn(Program program, const std::string& name) {
  Program startup;
  return Builder(program, startup, OpsFromFlags()).Var(name).meta();
}

// Paddle declares some results with another rank than they have, and a run goes by what is
// inferred.
void CorrectRank(Program& program, const std::string& name) {
  Program without_dims = program;
  without_dims.Edit([&](ProgramDesc& desc) {
    for (VarDesc& var : desc.blocks[0].vars) {
      if (var.name == name) var.dims.clear();
    }
  });
  const std::optional<TensorMeta> declared = MetaIn(program, name);
  const std::optional<TensorMeta> inferred = MetaIn(without_dims, name);
  if (declared && inferred && declared->rank() != inferred->rank())
    program = std::move(without_dims);
}

// Declares the input for the cotangent of `target`, with the same type and shape. Unlike
// `Builder::Data`, this can leave the rank unknown. If the target's type is neither declared nor
// inferred, that of `input` is used.
std::string DeclareCotangent(Program& program, const std::string& target,
                             const std::string& input) {
  CorrectRank(program, target);
  const VarDesc* typed = program.global_block().FindVar(target);
  if (typed == nullptr) typed = program.global_block().FindVar(input);
  const TensorMeta meta =
      MetaIn(program, target)
          .value_or(TensorMeta{typed != nullptr ? typed->dtype : DType::kFloat32});
  std::string name = target + "@GRAD";
  for (int number = 2; program.global_block().FindVar(name) != nullptr; ++number) {
    name = fmt::format("{}@GRAD_{}", target, number);
  }
  program.Edit([&](ProgramDesc& desc) {
    desc.blocks[0].vars.push_back(
        {.name = name, .dtype = meta.dtype, .dims = ToDims(meta.shape), .stop_gradient = true});
  });
  return name;
}

// Gives `result` the feed and fetch operators of `source`. If there are any, it also adds them for
// the new inputs and outputs in `report`.
void MarkPorts(const Program& source, const GradReport& report, Program& result) {
  Names inputs = FedInputs(source);
  if (!inputs.empty()) {
    for (const GradientName& gradient : report.inputs) inputs.push_back(gradient.name);
  }
  Names outputs;
  if (std::ranges::count(source.global_block().ops, "fetch", &OpDesc::type) > 0) {
    outputs = source.Outputs();
    for (const GradientName& gradient : report.outputs) outputs.push_back(gradient.name);
  }
  SetFeedsAndFetches(result, inputs, outputs);
}

std::string Describe(const GradReport& report, const Program& program) {
  Rows rows = Describe(report.saved, program);
  for (const auto& [of, name] : report.inputs) {
    rows.push_back({"new input", fmt::format("{}, which weights the elements of {}", name, of)});
  }
  for (const auto& [of, name] : report.outputs) {
    rows.push_back({"new output", fmt::format("{}, the gradient for {}", name, of)});
  }
  return "Differentiated into:\n" + Table(rows);
}

std::string Grad(Arguments arguments) {
  if (FLAGS_of.empty() || FLAGS_wrt.empty() || FLAGS_out.empty()) {
    Fail("grad needs --of=Y, --wrt=A,B and --out=FILE.pdmodel or --out=FILE.pbtxt");
  }
  const ModelSource source = OpenModelFromFlags(arguments, InfoFile::kRead);
  if (!source.arguments.empty()) {
    Fail("grad takes one MODEL, and \"{}\" names no weight of it; name the result with --out=FILE",
         source.arguments.front());
  }
  Program program = Differentiable(source.program);
  const Names targets = ParseDistinct("of", FLAGS_of, program);
  const Names inputs = ParseDistinct("wrt", FLAGS_wrt, program);

  GradReport report;
  for (const std::string& target : targets) {
    report.inputs.push_back({target, Within("--of", [&] {
                               return DeclareCotangent(program, target, inputs.front());
                             })});
  }
  Program startup;
  Builder builder(program, startup, OpsFromFlags());
  GradientOptions options;
  for (const auto& [target, cotangent] : report.inputs) {
    options.cotangents.push_back(builder.Var(cotangent));
    // A higher derivative may be zero everywhere. If a first derivative is, the user made a
    // mistake.
    options.allow_unused |= target.find("@GRAD") != std::string::npos;
  }
  const std::vector<Variable> gradients =
      Gradients(VariablesOf(builder, targets),
                Within("--wrt", [&] { return VariablesOf(builder, inputs); }), options);
  for (size_t i = 0; i < inputs.size(); ++i) report.outputs.push_back({inputs[i], gradients[i]});

  MarkPorts(source.program, report, program);
  report.saved = SaveModel(program, source, SaveOptionsFromFlags());
  return FLAGS_json ? ToJson(report) : Describe(report, program);
}

}  // namespace

Command GradCommand() {
  return {.name = "grad",
          .usage = "MODEL --of=Y --wrt=A,B --out=FILE",
          .summary = "Writes a model that also computes gradients.",
          .details = R"(
The result has the new input Y@GRAD, a weight for each element of Y, and the new outputs A@GRAD and
B@GRAD, the gradients of that weighted sum. If Y is one number, Y@GRAD is 1 unless it is fed.
Differentiate the result again for higher orders.
)",
          .example = "skiff grad scorer --of=iou --wrt=boxes --out=refiner/model.pdmodel",
          .flags = WithSavingFlags({{"of=Y"}, {"wrt=A,B"}}),
          .execute = Grad};
}

}  // namespace skiff::cli
