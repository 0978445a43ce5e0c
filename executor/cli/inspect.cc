#include <algorithm>
#include <set>

#include "command.h"
#include "dot.h"
#include "executor/data/files.h"
#include "executor/train/differentiable.h"
#include "flags.h"
#include "framework/check.h"
#include "inputs.h"
#include "loading.h"
#include "random.h"
#include "reports.h"
#include "skiff/analysis.h"
#include "skiff/export.h"
#include "text.h"

namespace skiff::cli {
namespace {

// Replaces the outputs of the program.
void SetFetches(Program& program, const std::vector<std::string>& fetches) {
  for (const std::string& name : fetches) {
    const auto writes = [&](const OpDesc& op) {
      return std::ranges::any_of(op.outputs, [&](const SlotDesc& slot) {
        return std::ranges::count(slot.vars, name) > 0;
      });
    };
    const BlockDesc& block = program.global_block();
    if (block.FindVar(name) == nullptr && std::ranges::none_of(block.ops, writes)) {
      Fail("--fetch: the program has no variable \"{}\"", name);
    }
  }
  program.Edit([&](ProgramDesc& desc) {
    std::vector<OpDesc>& ops = desc.blocks.front().ops;
    std::erase_if(ops, [](const OpDesc& op) { return op.type == "fetch"; });
    int32_t col = 0;
    for (const std::string& name : fetches) {
      ops.push_back({"fetch", {{"X", {name}}}, {}, {{"col", col++}}});
    }
  });
}

std::vector<Port> InputsOf(const Program& program) {
  std::vector<Port> ports;
  for (const VarDesc& var : program.Inputs()) ports.push_back({var.name, var});
  return ports;
}

std::vector<Port> OutputsOf(const Program& program) {
  std::vector<Port> ports;
  for (const std::string& name : program.Outputs()) {
    const VarDesc* var = program.global_block().FindVar(name);
    ports.push_back({name, var != nullptr ? std::optional(*var) : std::nullopt});
  }
  return ports;
}

std::map<std::string, int64_t> CountOperators(const Program& program) {
  std::map<std::string, int64_t> counts;
  for (const BlockDesc& block : program.desc().blocks) {
    for (const OpDesc& op : block.ops) {
      if (!op.IsFeedOrFetch()) ++counts[op.type];
    }
  }
  return counts;
}

std::map<Lowered, int64_t> CountMethods(const Program& optimized) {
  std::map<Lowered, int64_t> counts;
  for (const OpDesc& op : optimized.global_block().ops) {
    if (op.FindAttr("@method") == nullptr) continue;
    const auto text = [&](const char* name) { return std::get<std::string>(*op.FindAttr(name)); };
    ++counts[{op.type, text("@method"), text("@precision"), text("@weight_format")}];
  }
  return counts;
}

// Unreadable weights are a finding like any other, and do not end the inspection.
WeightSummary SummarizeWeights(const ModelSource& source) {
  WeightSummary summary;
  for (const VarDesc& var : source.program.Weights()) {
    ++summary.tensors;
    summary.elements = (Numel(ToShape(var.dims)).Or(0) + summary.elements).value();
  }
  if (summary.tensors == 0) return summary;
  try {
    summary.present = std::ssize(LoadPresentWeights(source).Names());
    const int64_t absent = summary.tensors - summary.present;
    summary.note = fmt::format("{} {}", absent == 0 ? "in" : fmt::format("{} absent from", absent),
                               source.weights_path.string());
  } catch (const Error& error) {
    summary.note = fmt::format("unreadable: {}", WithFlagNames(error.what()));
  }
  return summary;
}

// Returns the program with other outputs: everything that it can compute without the operators that
// skiff lacks.
Program SupportedPart(Program program) {
  std::set<std::string, std::less<>> blocked;
  std::set<std::string> computed;
  for (const OpDesc& op : program.global_block().ops) {
    if (op.IsFeedOrFetch()) continue;
    const bool is_blocked =
        OpsFromFlags().Find(op.type) == nullptr || op.FindAttr("sub_block") != nullptr ||
        std::ranges::any_of(op.Reads(),
                            [&](std::string_view name) { return blocked.contains(name); });
    for (const SlotDesc& slot : op.outputs) {
      if (is_blocked) blocked.insert(slot.vars.begin(), slot.vars.end());
    }
    if (!is_blocked) continue;
    for (const std::string_view name : op.Reads()) computed.emplace(name);
  }
  const std::vector<std::string> outputs = program.Outputs();
  computed.insert(outputs.begin(), outputs.end());
  std::erase_if(computed, [&](const std::string& name) { return blocked.contains(name); });
  SetFeedsAndFetches(program, FedInputs(program), {computed.begin(), computed.end()});
  return program;
}

// Throws if the program is invalid at the `given` shapes, or else the declared ones. Returns what
// skiff lacks for it: types of operators, or if it has them all, the cause of a refusal.
std::vector<std::string> Validate(const Program& program, const Shapes& given) {
  std::vector<std::string> unsupported = UnsupportedOps(program, OpsFromFlags());
  try {
    CountFlops(unsupported.empty() ? program : SupportedPart(program), given, OpsFromFlags());
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kUnsupported) throw;
    if (unsupported.empty()) return {error.what()};
  }
  return unsupported;
}

FlopCount CountFlopsAt(const Program& program, const Shapes& given) {
  Shapes shapes = given;
  std::vector<std::string> known;
  std::vector<std::string> needed;
  for (VarDesc& var : program.Inputs()) {
    if (!var.dims.empty() && var.dims.front() < 0) var.dims.front() = 1;
    if (!given.contains(var.name) && (var.dims.empty() || !Numel(ToShape(var.dims)).known())) {
      needed.push_back(var.name + ":shape=");
    } else {
      known.push_back(var.name + ' ' + ToString(shapes.emplace(var.name, var.dims).first->second));
    }
  }
  try {
    if (const std::optional<int64_t> count = CountFlops(program, shapes, OpsFromFlags())) {
      return {count, known.empty() ? "" : "at " + Join(known)};
    }
    return {{}, needed.empty() ? "they depend on the inputs' values" : "give " + Join(needed)};
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kUnsupported) return {{}, "the model is not supported"};
    // The program is valid, so it is the batch of 1 that does not fit.
    return {{}, error.what()};
  }
}

// What the passes do depends on the weights' shapes, so made-up values serve as well as any.
Program Optimize(const ModelSource& source, const ModelOptions& options) {
  Scope weights = LoadPresentWeights(source);
  FillAbsentWeights(source.program, weights, ValueOptionsFromFlags());
  return Optimized(source.program, weights, options);
}

std::string DescribePorts(const std::vector<Port>& ports) {
  Rows rows;
  for (const auto& [name, var] : ports) {
    rows.push_back({name, var ? ToString(TensorMeta{var->dtype, ToShape(var->dims)}) : "undeclared",
                    var && var->lod_level > 0 ? Count(var->lod_level, "LoD level") : ""});
  }
  return Table(rows);
}

std::string DescribeOperators(const InspectReport& report) {
  std::vector<std::pair<std::string, int64_t>> counts(report.operators.begin(),
                                                      report.operators.end());
  std::ranges::sort(counts, {},
                    [](const auto& entry) { return std::pair(-entry.second, entry.first); });
  Rows rows;
  int64_t total = 0;
  for (const auto& [type, count] : counts) {
    rows.push_back({type, fmt::format("{:4}", count)});
    total += count;
  }
  return fmt::format("Operators{}: {}\n{}", FLAGS_optimized ? " after the passes" : "", total,
                     Table(rows));
}

std::string DescribeMethods(const InspectReport& report) {
  if (report.methods.empty()) return "";
  Rows rows = {{"operator", "method", "precision", "weight format", "count"}};
  for (const auto& [lowered, count] : report.methods) {
    rows.push_back({lowered.type, lowered.method, lowered.precision,
                    lowered.weight_format.empty() ? "as stored" : lowered.weight_format,
                    fmt::format("{:5}", count)});
  }
  return "Methods:\n" + Table(rows);
}

std::string Describe(const InspectReport& report) {
  const auto line = [](std::string_view label, const std::string& text, const std::string& note) {
    return Printable(fmt::format("{}: {}{}{}", label, text, note.empty() ? "" : "; ", note)) + '\n';
  };
  const auto amount = [](int64_t count) { return Abbreviate(static_cast<double>(count)); };
  const WeightSummary& weights = report.weights;
  return line("Program", report.program, "") + "Inputs:\n" + DescribePorts(report.inputs) +
         "Outputs:\n" + DescribePorts(report.outputs) + DescribeOperators(report) +
         DescribeMethods(report) +
         line("Weights",
              fmt::format("{} values in {}", amount(weights.elements),
                          Count(weights.tensors, "tensor")),
              weights.note) +
         line("FLOPs", report.flops.count ? amount(*report.flops.count) : "unknown",
              report.flops.note) +
         line("Unsupported", report.unsupported.empty() ? "none" : Join(report.unsupported), "");
}

std::string Inspect(Arguments arguments) {
  ModelSource source = OpenModel(arguments, FLAGS_params);
  const ModelOptions options = OptionsFromFlags(source.program);
  if (!options.fetches.empty()) SetFetches(source.program, options.fetches);
  const Program& program = source.program;
  const Shapes shapes = ReadShapes(source.arguments, program.Inputs());
  const std::vector<std::string> unsupported =
      Within(source.files.program.string(), [&] { return Validate(program, shapes); });
  const Program shown = FLAGS_optimized ? Optimize(source, options) : program;

  const InspectReport report{
      .program = source.files.program.string(),
      .inputs = InputsOf(program),
      .outputs = OutputsOf(program),
      .operators = CountOperators(shown),
      .methods = FLAGS_optimized ? CountMethods(shown) : std::map<Lowered, int64_t>(),
      .unsupported = unsupported,
      .weights = SummarizeWeights(source),
      .flops = CountFlopsAt(program, shapes)};
  if (!FLAGS_dot.empty())
    WriteFile(FLAGS_dot, ToDot(shown, FLAGS_optimized ? nullptr : &OpsFromFlags()));
  return FLAGS_json ? ToJson(report) : Describe(report);
}

}  // namespace

Command InspectCommand() {
  return {.name = "inspect",
          .usage = "MODEL [NAME:shape=1x3x48x320]...",
          .summary = "Describes a model, even one that lacks weights or is not supported.",
          .details =
              "Shapes are for counting FLOPs. An unknown batch is taken as 1.\nAn invalid program "
              "is an error.\n",
          .example = "skiff inspect detector x:shape=1x3x640x640 --optimized --dot=graph.dot",
          .flags = {{"dot=FILE"},
                    {"optimized"},
                    {"fetch=A,B"},
                    {"params=FILE"},
                    {"random_weights", "fill absent weights; --optimized implies it"},
                    {"place=PLACE", "with --optimized, compile for cpu or cuda; that needs no GPU"},
                    {"precision=P", "with --optimized, compile for float32, int16 or float16"},
                    {"reference", "with --optimized, use no passes"},
                    {"memory_limit_mb=N", "with --optimized, in MiB; 0 is the default"},
                    {"json"}},
          .execute = Inspect};
}

}  // namespace skiff::cli
