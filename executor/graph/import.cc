#include "executor/graph/import.h"

#include <algorithm>
#include <memory>
#include <unordered_map>
#include <unordered_set>

#include "executor/graph/paddle_training.h"
#include "framework/check.h"
#include "framework/footprint.h"
#include "framework/paddle_attrs.h"
#include "framework/recurrent_loop.h"
#include "framework/schema.h"
#include "operators/control/control.h"
#include "skiff/analysis.h"

namespace skiff {
namespace {

using Names = std::unordered_set<std::string_view>;

// Results are taken at the program's end, so a fetch operator must not expect an earlier value.
void RefuseWritesAfterFetches(const BlockDesc& block, const Footprints& footprints) {
  Names fetched;
  for (size_t i = 0; i < block.ops.size(); ++i) {
    AtOp(block, i, [&](const OpDesc& op) {
      if (op.type == "fetch") fetched.insert(op.Input("X").begin(), op.Input("X").end());
      if (fetched.empty()) return;
      for (const std::string_view name : footprints.WrittenBy(op)) {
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

// The recipe of a gradient operator would broadcast a cotangent of the wrong shape. So this adds a
// step to `recipe` that checks each cotangent against the shape of its output, if that shape is
// available. These steps read only shapes, and cost nothing at run time. Returns the operator with
// the checked cotangents as its inputs.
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

// Paddle's exports assign each variable that a loop only reads to itself. This removes those
// variables from the region's outputs and leaves them as plain feeds. The first `kept` outputs
// always stay.
void DropUnchanged(Graph& region, size_t kept) {
  for (size_t i = region.outputs.size(); i-- > kept;) {
    if (region.outputs[i] != region.feeds[i]) continue;
    region.feeds.push_back(region.feeds[i]);
    region.feeds.erase(region.feeds.begin() + static_cast<ptrdiff_t>(i));
    region.outputs.erase(region.outputs.begin() + static_cast<ptrdiff_t>(i));
  }
}

// What the importers of all blocks of a program share.
struct Source {
  Source(const Program& whole, const OpRegistry& registry)
      : program(whole),
        ops(registry),
        footprints(whole.desc(), registry),
        paddle_version(PaddleVersionOf(whole.desc())) {}

  const Program& program;
  const OpRegistry& ops;
  Footprints footprints;
  int64_t paddle_version;
};

// Turns one block into a graph, giving each write of a variable a value of its own.
class Importer {
 public:
  Importer(const Source& source, size_t block) : source_(source), ops_(source.ops), block_(block) {
    graph_.paddle_version = source.paddle_version;
    graph_.is_region = block != 0;
    if (graph_.is_region) return;
    for (VarDesc& var : source.program.Inputs())
      given_.emplace(var.name, Given{var, &Graph::feeds});
    for (VarDesc& var : source.program.Weights())
      given_.emplace(var.name, Given{var, &Graph::weights});
  }

  Graph Run(const Footprints::Names& wanted) {
    const BlockDesc& block = source_.program.desc().blocks[block_];
    const std::vector<size_t> needed = source_.footprints.NeededOps(block_, wanted);
    for (const size_t i : needed) {
      if (ops_.Find(block.ops[i].type) == nullptr) FailUnsupported(source_.program, ops_);
    }
    for (const size_t i : needed) AtOp(block, i, [&](const OpDesc& op) { Append(op, i); });
    try {
      for (const std::string_view name : wanted) graph_.outputs.push_back(Read(std::string(name)));
    } catch (const Error& error) {
      throw error.In("fetch");
    }
    return std::move(graph_);
  }

 private:
  struct Given {
    VarDesc var;
    std::vector<ValueId> Graph::* list;
  };

  void Append(const OpDesc& op, size_t index, const OpDef* written_out_of = nullptr) {
    const OpDef& def = ops_.Get(source_.footprints.TypeOf(op));
    CheckSlots(def, op);
    Node node(def, DecodeAttrs(def, op), index);
    node.written_out_of = written_out_of;
    if (const std::optional<size_t> block = source_.footprints.BlockOf(op)) {
      AppendRegion(op, *block, std::move(node));
    } else if (op.type == "assign" && MayBeNoTensor(op.Input("X").front())) {
      const ValueId id = ReadIfSet(op.Input("X").front());
      current_[op.Output("Out").front()] = id;
    } else if (IsFused(def, op)) {
      WriteOut(op, node, def.unfuse);
    } else if (def.kernel && def.forward != nullptr) {
      AppendNode(WithoutBlankCotangents(op, node), node);
    } else if (def.kernel || def.fused || def.compute || def.control) {
      AppendNode(op, std::move(node));
    } else {
      WriteOut(op, node, def.recipe);
    }
  }

  // Whether the variable may be an array or have no value. `assign` then only gives it another
  // name.
  bool MayBeNoTensor(const std::string& name) const {
    const auto known = current_.find(name);
    if (known != current_.end()) return !tensors_.contains(known->second);
    return block_ != 0 || source_.footprints.IsArray(name);
  }

  // A kernel cannot be given a blank. So a slot that has only blanks is left out, and one in a list
  // becomes zeros like another cotangent there, whose shape the rule then checks.
  OpDesc WithoutBlankCotangents(OpDesc op, const Node& node) {
    const auto is_given = [](const std::string& name) { return name != kNoVariable; };
    for (SlotDesc& slot : op.inputs) {
      if (!slot.name.ends_with("@GRAD") || std::ranges::all_of(slot.vars, is_given)) continue;
      const auto given = std::ranges::find_if(slot.vars, is_given);
      if (given == slot.vars.end()) {
        slot.vars.clear();
        continue;
      }
      const std::string zeros = Format("{}@STEP@{}", op.type, steps_++);
      Append({"fill_any_like", {{"X", {*given}}}, {{"Out", {zeros}}}, {{"value", 0.0f}}},
             node.index, node.def);
      std::ranges::replace(slot.vars, kNoVariable, zeros);
    }
    return op;
  }

  void AppendNode(const OpDesc& op, Node node) {
    const OpDef& def = *node.def;
    for (size_t slot = 0; slot < def.inputs.size(); ++slot) {
      if (IsUnwrittenOutput(node, slot)) continue;
      for (const std::string_view name : VariablesFor(def, op, slot)) {
        const std::string variable(name);
        node.inputs[slot].push_back(def.control ? ReadIfSet(variable) : Read(variable));
      }
    }
    node.asserts = source_.footprints.Asserts(op);
    if (Footprints::AddsToArray(op)) node.SetIn("Array", ReadIfSet(op.Output("Out").front()));
    for (size_t slot = 0; slot < def.outputs.size(); ++slot) {
      if (!Writes(def, node.attrs, def.outputs[slot].name)) continue;
      for (const std::string& name : op.Output(def.outputs[slot].name)) {
        node.outputs[slot].push_back(current_[name] = graph_.Add({name}));
        if (!def.control) tensors_.insert(current_[name]);
      }
    }
    graph_.nodes.push_back(std::move(node));
  }

  // Lays out the node as `Node::region` describes.
  void AppendRegion(const OpDesc& op, size_t block, Node node) {
    Footprints::Names written = source_.footprints.WrittenBy(op);
    if (node.As<ops::While>() != nullptr) {
      const std::string& condition = op.Input("Condition").front();
      const auto place = std::ranges::find(written, condition);
      Require(place != written.end(), "its block never assigns the condition \"{}\"", condition);
      std::rotate(written.begin(), place, place + 1);
    }
    const auto* branch = node.As<ops::ConditionalBlock>();
    const bool tests_inputs = branch != nullptr && !branch->is_scalar_condition;
    for (const std::string& name : op.Input(node.def->inputs[tests_inputs ? 1 : 0].name))
      node.inputs[0].push_back(Read(name));

    Importer inner(source_, block);
    for (const std::string_view name : written) inner.Read(std::string(name));
    Graph region = inner.Run(written);
    DropUnchanged(region, /*kept=*/1);
    for (const ValueId id : region.feeds)
      node.inputs[1].push_back(ReadIfSet(region.values[id].name));
    for (size_t i = 0; i < region.outputs.size(); ++i) {
      const std::string& name = region.values[region.feeds[i]].name;
      node.outputs[0].push_back(current_[name] = graph_.Add({name}));
    }
    node.asserts = source_.footprints.Asserts(op);
    node.region = std::make_shared<const Graph>(std::move(region));
    graph_.nodes.push_back(std::move(node));
  }

  // Appends the steps of an operator's recipe in its place.
  void WriteOut(const OpDesc& op, const Node& node, const decltype(OpDef::recipe)& write) {
    const auto new_name = [&] { return Format("{}@STEP@{}", op.type, steps_++); };
    Recipe checks(ops_, op, new_name);
    const OpDesc checked = node.def->forward != nullptr ? HoldCotangents(*node.def, checks) : op;
    Recipe recipe(ops_, checked, new_name, source_.paddle_version);
    write(node.attrs, recipe);
    for (const Recipe* part : {&checks, &recipe}) {
      for (const OpDesc& step : part->steps()) {
        Append(step, node.index, node.written_out_of != nullptr ? node.written_out_of : node.def);
      }
    }
    std::vector<std::pair<std::string, ValueId>> results;
    for (const SlotDesc& slot : op.outputs) {
      if (!Writes(*node.def, node.attrs, slot.name)) continue;
      for (size_t i = 0; i < slot.vars.size(); ++i) {
        const Term* result = recipe.Result(slot.name, i);
        Require(result != nullptr && *result, "its recipe does not produce output {} \"{}\"",
                slot.name, slot.vars[i]);
        results.emplace_back(slot.vars[i], Read(result->name()));
      }
    }
    for (const auto& [name, id] : results) current_[name] = id;
  }

  // Null if nothing gives the variable a value before this point.
  std::optional<ValueId> Find(const std::string& name) {
    if (const auto known = current_.find(name); known != current_.end()) return known->second;
    if (block_ != 0) {
      if (source_.footprints.IsLocal(block_, name)) return std::nullopt;
      return current_[name] = graph_.feeds.emplace_back(graph_.Add({name}));
    }
    const auto given = given_.find(name);
    if (given == given_.end()) return std::nullopt;
    const ValueId id = graph_.Add({name, DeclaredMeta(given->second.var)});
    (graph_.*given->second.list).push_back(id);
    tensors_.insert(id);
    return current_[name] = id;
  }

  ValueId Read(const std::string& name) {
    if (const std::optional<ValueId> id = Find(name)) return *id;
    Fail(ErrorKind::kNotFound,
         "the variable \"{}\" is not a declared input or weight, and no operator computes it first",
         name);
  }

  ValueId ReadIfSet(const std::string& name) {
    const std::optional<ValueId> id = Find(name);
    return id ? *id : graph_.Add({name});
  }

  const Source& source_;
  const OpRegistry& ops_;
  size_t block_;
  Graph graph_;
  int64_t steps_ = 0;  // of all recipes so far
  std::unordered_map<std::string, Given> given_;
  std::unordered_map<std::string, ValueId> current_;
  std::unordered_set<ValueId> tensors_;  // the values that are certainly tensors
};

}  // namespace

std::vector<std::string> WrittenWeights(const Program& program, const OpRegistry& ops) {
  const Footprints footprints(program.desc(), ops);
  const BlockDesc& block = program.global_block();
  Names written;
  for (size_t i = 0; i < block.ops.size(); ++i) {
    const auto names = AtOp(block, i, [&](const OpDesc& op) { return footprints.WrittenBy(op); });
    written.insert(names.begin(), names.end());
  }
  std::vector<std::string> weights;
  for (const VarDesc& var : program.Weights()) {
    if (written.contains(var.name)) weights.push_back(var.name);
  }
  return weights;
}

Graph Import(const Program& program, std::span<const std::string> wanted, const OpRegistry& ops) {
  const std::optional<Program> adopted = AdoptTrainingProgram(program, ops);
  const Program& runnable = adopted ? *adopted : program;
  const std::optional<Program> with_loops = WriteOutRecurrent(runnable, ops);
  const Source source(with_loops ? *with_loops : runnable, ops);
  Graph graph = Importer(source, 0).Run({wanted.begin(), wanted.end()});
  RefuseWritesAfterFetches(source.program.global_block(), source.footprints);
  return graph;
}

}  // namespace skiff
