#include "executor/import.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "framework/check.h"
#include "framework/schema.h"
#include "skiff/analysis.h"

namespace skiff {
namespace {

using Names = std::unordered_set<std::string_view>;

// Calls `function`, and starts any error with the operator's label.
template <typename Function>
auto AtOp(const BlockDesc& block, size_t index, Function function) {
  try {
    return function(block.ops[index]);
  } catch (const Error& error) {
    throw error.In(OpLabel(block.ops[index].type, index));
  }
}

// An operator that is not supported is taken to write all its outputs.
std::vector<std::string_view> WrittenBy(const OpDesc& op, const OpRegistry& ops) {
  const OpDef* def = ops.Find(op.type);
  const bool depends = def != nullptr && def->writes;
  const std::any attrs = depends ? DecodeAttrs(*def, op) : std::any();
  std::vector<std::string_view> written;
  for (const SlotDesc& slot : op.outputs) {
    if (op.IsFeedOrFetch() || (depends && !Writes(*def, attrs, slot.name))) continue;
    written.insert(written.end(), slot.vars.begin(), slot.vars.end());
  }
  return written;
}

// The positions of the operators that `wanted` depends on.
std::vector<size_t> NeededOps(const BlockDesc& block, std::span<const std::string> wanted,
                              const OpRegistry& ops) {
  Names live(wanted.begin(), wanted.end());
  std::vector<size_t> needed;
  for (size_t i = block.ops.size(); i-- > 0;) {
    size_t supplied = 0;
    const auto written = AtOp(block, i, [&](const OpDesc& op) { return WrittenBy(op, ops); });
    for (const std::string_view name : written) supplied += live.erase(name);
    if (supplied == 0) continue;
    needed.push_back(i);
    for (const std::string_view name : block.ops[i].Reads()) live.insert(name);
  }
  std::ranges::reverse(needed);
  return needed;
}

// Results are taken at the program's end, so a fetch operator must not expect an earlier value.
void RefuseWritesAfterFetches(const BlockDesc& block, const OpRegistry& ops) {
  Names fetched;
  for (size_t i = 0; i < block.ops.size(); ++i) {
    AtOp(block, i, [&](const OpDesc& op) {
      if (op.type == "fetch") fetched.insert(op.Input("X").begin(), op.Input("X").end());
      if (fetched.empty()) return;
      for (const std::string_view name : WrittenBy(op, ops)) {
        if (fetched.contains(name))
          Fail(ErrorKind::kUnsupported, "it overwrites \"{}\" after its fetch operator", name);
      }
    });
  }
}

// Lists everything that the program lacks, so that the user learns it all at once.
[[noreturn]] void FailUnsupported(const Program& program, const OpRegistry& ops) {
  const std::vector<std::string> types = UnsupportedOps(program, ops);
  Fail(ErrorKind::kUnsupported, "unsupported operator{}: {}", types.size() == 1 ? "" : "s",
       Join(types));
}

// Paddle's gradient operators name the outputs of their forward operator, written or not.
bool IsUnwrittenOutput(const Node& node, size_t slot) {
  const OpDef* forward = node.def->forward;
  if (forward == nullptr || slot < forward->inputs.size()) return false;
  const size_t output = slot - forward->inputs.size();
  return output < forward->outputs.size() &&
         !Writes(*forward, node.attrs, forward->outputs[output].name);
}

// A recipe would broadcast a cotangent that does not fit. So `recipe`, which is for a gradient
// operator, passes each through a step that holds it to the shape of its output, where that can be
// had. These steps read only shapes, and cost a run nothing. Returns the operator that reads them.
OpDesc HoldCotangents(const OpDef& grad, Recipe& recipe) {
  const OpDef& forward = *grad.forward;
  const auto is_given = [&](const SlotDef& slot) {
    return grad.inputs[grad.InputIndex(slot.name)].use != Use::kNone && recipe.In(slot.name);
  };
  const bool can_repeat = std::ranges::all_of(
      forward.inputs, [&](const SlotDef& slot) { return slot.optional || is_given(slot); });
  OpDesc op = recipe.op();
  for (SlotDesc& slot : op.inputs) {
    for (const SlotDef& output : forward.outputs) {
      if (slot.name != GradName(output.name) || slot.vars.size() != 1) continue;
      if (!can_repeat && !is_given(output)) continue;
      const Term like =
          can_repeat ? recipe.Reapply(forward.type, {}, output.name) : recipe.In(output.name);
      slot.vars = {
          recipe.Apply("assign_grad", {{"X", like}, {"Out@GRAD", recipe.In(slot.name)}}).name()};
    }
  }
  return op;
}

// Gives each write of a variable a value of its own.
class Importer {
 public:
  Importer(const Program& program, const OpRegistry& ops) : ops_(ops) {
    graph_.paddle_version = program.desc().version;
    for (VarDesc& var : program.Inputs()) sources_.emplace(var.name, Source{var, &Graph::feeds});
    for (VarDesc& var : program.Weights()) sources_.emplace(var.name, Source{var, &Graph::weights});
  }

  void Append(const OpDesc& op, size_t index, const OpDef* written_out_of = nullptr) {
    const OpDef& def = ops_.Get(op.type);
    CheckSlots(def, op);
    Node node(def, DecodeAttrs(def, op), index);
    node.written_out_of = written_out_of;
    if (!def.kernel) {
      WriteOut(op, node);
      return;
    }
    for (size_t slot = 0; slot < def.inputs.size(); ++slot) {
      if (IsUnwrittenOutput(node, slot)) continue;
      for (const std::string_view name : VariablesFor(def, op, slot)) {
        node.inputs[slot].push_back(Read(std::string(name)));
      }
    }
    for (size_t slot = 0; slot < def.outputs.size(); ++slot) {
      if (!Writes(def, node.attrs, def.outputs[slot].name)) continue;
      for (const std::string& name : op.Output(def.outputs[slot].name)) {
        node.outputs[slot].push_back(current_[name] = graph_.Add({name}));
      }
    }
    graph_.nodes.push_back(std::move(node));
  }

  Graph Finish(std::span<const std::string> wanted) {
    try {
      for (const std::string& name : wanted) graph_.outputs.push_back(Read(name));
    } catch (const Error& error) {
      throw error.In("fetch");
    }
    return std::move(graph_);
  }

 private:
  struct Source {
    VarDesc var;
    std::vector<ValueId> Graph::* list;
  };

  // Appends the steps of an operator's recipe in its place.
  void WriteOut(const OpDesc& op, const Node& node) {
    const auto new_name = [&] { return Format("{}@STEP@{}", op.type, steps_++); };
    Recipe checks(ops_, op, new_name);
    const OpDesc checked = node.def->forward != nullptr ? HoldCotangents(*node.def, checks) : op;
    Recipe recipe(ops_, checked, new_name);
    node.def->recipe(node.attrs, recipe);
    for (const Recipe* part : {&checks, &recipe}) {
      for (const OpDesc& step : part->steps()) {
        Append(step, node.index, node.written_out_of != nullptr ? node.written_out_of : node.def);
      }
    }
    std::vector<std::pair<std::string, ValueId>> results;
    for (const SlotDesc& slot : op.outputs) {
      for (size_t i = 0; i < slot.vars.size(); ++i) {
        const Term* result = recipe.Result(slot.name, i);
        Require(result != nullptr && *result, "nothing gives its output {} \"{}\"", slot.name,
                slot.vars[i]);
        results.emplace_back(slot.vars[i], Read(result->name()));
      }
    }
    for (const auto& [name, id] : results) current_[name] = id;
  }

  ValueId Read(const std::string& name) {
    if (const auto known = current_.find(name); known != current_.end()) return known->second;
    const auto source = sources_.find(name);
    if (source == sources_.end()) {
      Fail(ErrorKind::kNotFound,
           "the variable \"{}\" is not a declared input or weight, and no operator computes it "
           "first",
           name);
    }
    const ValueId id = graph_.Add({name, DeclaredMeta(source->second.var)});
    (graph_.*source->second.list).push_back(id);
    return current_[name] = id;
  }

  const OpRegistry& ops_;
  Graph graph_;
  int64_t steps_ = 0;  // of all recipes so far
  std::unordered_map<std::string, Source> sources_;
  std::unordered_map<std::string, ValueId> current_;
};

}  // namespace

std::vector<std::string> WrittenWeights(const Program& program, const OpRegistry& ops) {
  const BlockDesc& block = program.global_block();
  Names written;
  for (size_t i = 0; i < block.ops.size(); ++i) {
    const auto names = AtOp(block, i, [&](const OpDesc& op) { return WrittenBy(op, ops); });
    written.insert(names.begin(), names.end());
  }
  std::vector<std::string> weights;
  for (const VarDesc& var : program.Weights()) {
    if (written.contains(var.name)) weights.push_back(var.name);
  }
  return weights;
}

Graph Import(const Program& program, std::span<const std::string> wanted, const OpRegistry& ops) {
  const BlockDesc& block = program.global_block();
  const std::vector<size_t> needed = NeededOps(block, wanted, ops);
  for (const size_t i : needed) {
    if (ops.Find(block.ops[i].type) == nullptr) FailUnsupported(program, ops);
  }
  RefuseWritesAfterFetches(block, ops);
  Importer importer(program, ops);
  for (const size_t i : needed) {
    AtOp(block, i, [&](const OpDesc& op) { importer.Append(op, i); });
  }
  return importer.Finish(wanted);
}

}  // namespace skiff
