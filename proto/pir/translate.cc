// Walks over a program, and translates the operators that need more than a row of the table.

#include "proto/pir/translate.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "framework/check.h"
#include "proto/pir/adapt.h"
#include "proto/pir/decompose.h"
#include "proto/pir/values.h"
#include "proto/pir/writer.h"

namespace skiff::pir {
namespace {

using Names = std::vector<std::string>;

// The operand whose variable is also the result at `position`, if any.
std::optional<int64_t> Overwritten(const Op& op, size_t position) {
  if (!op.name.starts_with("pd_op.")) return std::nullopt;
  if (op.name.find("batch_norm") != std::string::npos)
    return position == 1 || position == 2 ? std::optional(OperandOf(op, position)) : std::nullopt;
  if (op.name == "pd_op.array_pop" && position == 0) return OperandOf(op, 0);
  if (position != 0 || !op.name.ends_with('_') || op.name == "pd_op.share_data_" ||
      op.name == "pd_op.rnn_") {
    return std::nullopt;
  }
  return OperandOf(op, op.name == "pd_op.assign_out_" ? 1 : 0);
}

class Translator {
 public:
  ProgramDesc Run(const Block& block) {
    FindOverwritten(block);
    TranslateOps(block);
    return out_.Finish();
  }

 private:
  void FindOverwritten(const Block& block) {
    for (const Op& op : block.ops) {
      if (const std::optional<int64_t> id = Overwritten(op, 0)) overwritten_.insert(*id);
      for (const Block& inner : op.blocks) FindOverwritten(inner);
    }
  }

  void TranslateOps(const Block& block) {
    using Translation = void (Translator::*)(const Op&);
    static const std::unordered_map<std::string_view, Translation> kSpecial = {
        {"builtin.combine", &Translator::Combine},
        {"builtin.parameter", &Translator::Named},
        {"builtin.slice", &Translator::Pick},
        {"builtin.split", &Translator::Unpack},
        {"pd_op.array_pop", &Translator::Pop},
        {"pd_op.assign_value", &Translator::Listed},
        {"pd_op.assign_value_", &Translator::Listed},
        {"pd_op.create_array", &Translator::Array},
        {"pd_op.data", &Translator::Input},
        {"pd_op.feed", &Translator::Input},
        {"pd_op.fetch", &Translator::Output},
        {"pd_op.full", &Translator::Full},
        {"pd_op.full_int_array", &Translator::Listed},
        {"pd_op.if", &Translator::If},
        {"pd_op.while", &Translator::While}};
    for (size_t i = 0; i < block.ops.size(); ++i) {
      const Op& op = block.ops[i];
      if (op.name == "cf.yield") continue;
      try {
        const auto special = kSpecial.find(op.name);
        (this->*(special != kSpecial.end() ? special->second : &Translator::Ordinary))(op);
      } catch (const Error& error) {
        throw error.In(Format("{} (op {})", op.name, i));
      }
    }
  }

  const std::string& Operand(const Op& op, size_t position) const {
    return bindings_.NameOf(OperandOf(op, position));
  }
  const std::string& Result(const Op& op) const { return bindings_.NameOf(ResultOf(op).id); }

  // Defines the operator's results and returns their variables. `known` describes the first result,
  // and is used unless that result is overwritten.
  Names DefineResults(const Op& op, const Binding& known = {}) {
    Names all;
    for (size_t i = 0; i < op.results.size(); ++i) {
      const auto& [id, items] = op.results[i];
      Binding binding;
      if (const std::optional<int64_t> operand = Overwritten(op, i)) {
        binding.names = bindings_.Of(*operand).names;
      } else if (id != kAbsent) {
        if (i == 0 && !overwritten_.contains(id)) binding = known;
        for (const VarDesc& item : items) {
          const std::string place = items.size() == 1 ? "" : Format(".{}", binding.names.size());
          binding.names.push_back(out_.Declare(item, Format("%{}{}", id, place)));
        }
      }
      all.insert(all.end(), binding.names.begin(), binding.names.end());
      bindings_.Define(id, std::move(binding));
    }
    return all;
  }

  void Ordinary(const Op& op) {
    const bool lists_scalars = op.name == "pd_op.stack" && TypeOf(op).dims.size() == 1;
    const Names results = DefineResults(
        op, {.parts = lists_scalars ? bindings_.Of(OperandOf(op, 0)).parts : Names()});
    if (Decompose(op, bindings_, out_)) return;
    if (std::optional<OpDesc> known = ApplyTable(op, bindings_)) {
      Adapt(*known, out_);
      out_.Emit(*std::move(known));
      return;
    }
    Names operands;
    for (const int64_t id : op.operands)
      std::ranges::copy(bindings_.Of(id).names, std::back_inserter(operands));
    out_.Emit({op.name, {{"X", operands}}, {{"Out", results}}});
  }

  // Inputs, outputs, lists and constants.

  void Named(const Op& op) {
    const auto name = AttributeAs<std::string>(AttrOf(op, "name"));
    // A weight that two layers share may be listed twice.
    if (!TypeOf(op).persistable || !out_.IsDeclared(name)) out_.Declare(TypeOf(op), name);
    bindings_.Define(ResultOf(op).id, {{name}});
  }

  void Input(const Op& op) {
    Named(op);
    out_.Feed(Result(op));
  }

  void Output(const Op& op) {
    auto name = AttributeAs<std::string>(AttrOf(op, "name"));
    name = out_.IsDeclared(name) ? Operand(op, 0) : out_.Declare(TypeOf(op), name);
    out_.Assign(Operand(op, 0), name);
    out_.Fetch(name, static_cast<int32_t>(AttributeAs<int64_t>(AttrOf(op, "col"))));
  }

  void Combine(const Op& op) {
    Binding list;
    for (const int64_t id : op.operands) list.names.push_back(bindings_.NameOf(id));
    if (std::ranges::none_of(op.operands, [&](int64_t id) { return overwritten_.contains(id); }))
      list.parts = list.names;
    bindings_.Define(ResultOf(op).id, std::move(list));
  }

  void DefineItem(const Op& op, size_t result, size_t item) {
    const Names& list = bindings_.Of(OperandOf(op, 0)).names;
    bindings_.Define(At(op.results, result, "results").id, {{At(list, item, "items in its list")}});
  }

  void Unpack(const Op& op) {
    for (size_t i = 0; i < op.results.size(); ++i) DefineItem(op, i, i);
  }

  void Pick(const Op& op) {
    DefineItem(op, 0, static_cast<size_t>(AttributeAs<int64_t>(AttrOf(op, "index"))));
  }

  void Array(const Op& op) { DefineResults(op); }

  void Full(const Op& op) {
    const std::vector<Scalar> value = ScalarsOf(AttrOf(op, "value"));
    const auto shape = AttributeAs<Dims>(AttrOf(op, "shape"));
    const bool is_one = std::ranges::all_of(shape, [](int64_t extent) { return extent == 1; });
    DefineResults(op, {.constant = is_one ? std::optional(value) : std::nullopt});
    out_.Fill(Result(op), shape, AttributeAs<double>(At(value, 0, "values")));
  }

  void Listed(const Op& op) {
    const bool is_ints = op.name == "pd_op.full_int_array";
    const std::vector<Scalar> values = ScalarsOf(AttrOf(op, is_ints ? "value" : "values"));
    DefineResults(op, {.constant = values});
    out_.Fill(Result(op),
              is_ints ? Dims{std::ssize(values)} : AttributeAs<Dims>(AttrOf(op, "shape")), values);
  }

  // A pop from either end becomes slices. Any other pop is left untranslated, and is later refused
  // by name.
  void Pop(const Op& op) {
    const auto index = AttributeAs<int64_t>(AttrOf(op, "index"));
    if (index != 0 && index != -1) return Ordinary(op);
    const Names results = DefineResults(op);
    const std::string& array = Operand(op, 0);
    const auto slice = [](const std::string& from, const std::string& to, int32_t start,
                          int32_t end) {
      return OpDesc{"slice",
                    {{"Input", {from}}},
                    {{"Out", {to}}},
                    {{"axes", Ints{0}}, {"starts", Ints{start}}, {"ends", Ints{end}}}};
    };
    OpDesc item = slice(array, At(results, 1, "results"), static_cast<int32_t>(index), INT32_MAX);
    item.SetAttr("decrease_axis", std::vector<int32_t>{0});
    out_.Emit(std::move(item));
    const std::string rest = out_.Temporary(TypeOf(op));
    out_.Emit(index == 0 ? slice(array, rest, 1, INT32_MAX) : slice(array, rest, 0, -1));
    out_.Emit(slice(rest, array, 0, INT32_MAX));  // Paddle 3 cannot assign to an existing array.
  }

  // Control flow.

  void If(const Op& op) {
    const Names results = DefineResults(op);
    const std::string opposite = out_.Temporary(out_.Like(Operand(op, 0)));
    out_.Emit({"logical_not", {{"X", {Operand(op, 0)}}}, {{"Out", {opposite}}}});
    for (size_t i = 0; const std::string& condition : {Operand(op, 0), opposite}) {
      TranslateBlock(At(op.blocks, i++, "blocks"), results);
      out_.CloseBlock(
          {"conditional_block", {{"Cond", {condition}}}, {}, {{"is_scalar_condition", true}}});
    }
  }

  // The block's arguments and the loop's results are the same variables.
  void While(const Op& op) {
    const Block& body = At(op.blocks, 0, "blocks");
    Names carried = DefineResults(op);
    for (size_t i = 0; i < carried.size(); ++i)
      bindings_.Define(At(body.arguments, i, "block arguments").id, {{carried[i]}});
    carried.insert(carried.begin(), out_.Temporary(out_.Like(Operand(op, 0))));
    AssignAll(op, carried);
    TranslateBlock(body, carried);
    out_.CloseBlock({"while", {{"Condition", {carried[0]}}}, {}, {{"is_test", true}}});
  }

  // Opens a block, which ends by assigning what `block` yields.
  void TranslateBlock(const Block& block, const Names& targets) {
    out_.OpenBlock();
    TranslateOps(block);
    if (!targets.empty()) AssignAll(At(block.ops, block.ops.size() - 1, "yields"), targets);
  }

  // Assigns the operands all at once, as a loop may swap its variables.
  void AssignAll(const Op& op, const Names& targets) {
    const std::unordered_set<std::string_view> written(targets.begin(), targets.end());
    Names sources = targets;
    for (size_t i = 0; i < targets.size(); ++i) {
      if (OperandOf(op, i) == kAbsent || Operand(op, i) == targets[i]) continue;
      sources[i] =
          written.contains(Operand(op, i)) ? out_.Temporary(out_.Like(targets[i])) : Operand(op, i);
      out_.Assign(Operand(op, i), sources[i]);
    }
    for (size_t i = 0; i < targets.size(); ++i) out_.Assign(sources[i], targets[i]);
  }

  Writer out_;
  Bindings bindings_;
  std::unordered_set<int64_t> overwritten_;
};

}  // namespace

ProgramDesc Translate(const Module& module) {
  ProgramDesc program = Translator().Run(module.block);
  program.version = module.paddle_version;
  return program;
}

}  // namespace skiff::pir
