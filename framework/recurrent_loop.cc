#include "framework/recurrent_loop.h"

#include <algorithm>
#include <utility>

#include "framework/attr_or.h"
#include "framework/check.h"
#include "framework/footprint.h"

namespace skiff {
namespace {

using Variables = std::vector<std::string>;

OpDesc OneOutput(const char* type, std::vector<SlotDesc> inputs, const std::string& out,
                 std::vector<AttrDesc> attrs = {}) {
  return {type, std::move(inputs), {{"Out", {out}}}, std::move(attrs)};
}

// The block has local variables with the same names as the operator's inputs and outputs, each
// holding one time step. So the loop refers to the full tensors by new names.
class RecurrentLoop {
 public:
  RecurrentLoop(const OpDef& def, const OpDesc& op, BlockDesc& outer, BlockDesc& body,
                int32_t block)
      : outer_(outer), body_(body), block_(block) {
    for (const AttrDesc& attr : op.attrs) {
      if (attr.name != "ex_states" && attr.name != "states" && attr.name != "reverse" &&
          attr.name != "sub_block") {
        CheckUndecodedAttr(def, attr);
      }
    }
    Require(!op.Input("inputs").empty(),
            "the slot inputs is empty, expected at least one variable");
    Count(op.Input("inputs").front(), AttrOr<bool>(op, "reverse"));
    for (const std::string& name : op.Input("inputs")) ReadSteps(name);
    const auto old_states = AttrOr<Variables>(op, "ex_states");
    const auto new_states = AttrOr<Variables>(op, "states");
    const auto& first_states = op.Input("initial_states");
    Require(old_states.size() == first_states.size() && new_states.size() == first_states.size(),
            "it has {} initial_states, {} ex_states and {} states, expected equal numbers",
            first_states.size(), old_states.size(), new_states.size());
    for (size_t i = 0; i < first_states.size(); ++i)
      Carry(first_states[i], old_states[i], new_states[i]);
    for (const std::string& name : op.Output("outputs")) CollectSteps(name);
  }

  // Completes the block. Returns the operators that replace the `recurrent` operator.
  std::vector<OpDesc> Finish() {
    body_.ops.insert(body_.ops.begin(), start_.begin(), start_.end());
    body_.ops.insert(body_.ops.end(), end_.begin(), end_.end());
    body_.ops.push_back(OneOutput("increment", {{"X", {iteration_}}}, iteration_));
    body_.ops.push_back(before_.emplace_back(
        OneOutput("less_than", {{"X", {iteration_}}, {"Y", {count_}}}, more_)));
    before_.push_back({"while", {{"Condition", {more_}}}, {}, {{"sub_block", BlockRef{block_}}}});
    before_.insert(before_.end(), after_.begin(), after_.end());
    return std::move(before_);
  }

 private:
  std::string Name(std::string_view stem) const { return Format("{}@RECURRENT@{}", stem, block_); }

  std::string Local(const std::string& name) {
    if (body_.FindVar(name) == nullptr) body_.vars.push_back({.name = name});
    return name;
  }

  void Count(const std::string& input, bool reverse) {
    const Dims zero = {0};
    before_ = {OneOutput("shape", {{"Input", {input}}}, count_),
               OneOutput("slice", {{"Input", {count_}}}, count_,
                         {{"axes", zero}, {"starts", zero}, {"ends", Dims{1}}}),
               OneOutput("fill_zeros_like", {{"X", {count_}}}, iteration_)};
    Local(index_);
    if (!reverse) {
      start_ = {OneOutput("assign", {{"X", {iteration_}}}, index_)};
      return;
    }
    start_ = {OneOutput("elementwise_sub", {{"X", {count_}}, {"Y", {iteration_}}}, index_),
              OneOutput("increment", {{"X", {index_}}}, index_, {{"step", -1.0f}})};
  }

  // A gather, unlike a slice, needs no new plan for each step.
  void ReadSteps(const std::string& name) {
    before_.push_back(OneOutput("assign", {{"X", {name}}}, Name(name)));
    start_.push_back(OneOutput("gather", {{"X", {Name(name)}}, {"Index", {index_}}}, Local(name)));
    start_.push_back(OneOutput("squeeze2", {{"X", {name}}}, name, {{"axes", Dims{0}}}));
  }

  void Carry(const std::string& first, const std::string& old, const std::string& next) {
    before_.push_back(OneOutput("assign", {{"X", {first}}}, Name(old)));
    start_.push_back(OneOutput("assign", {{"X", {Name(old)}}}, Local(old)));
    end_.push_back(OneOutput("assign", {{"X", {next}}}, Name(old)));
  }

  void CollectSteps(const std::string& name) {
    const std::string array = Name(name + "@STEPS");
    outer_.vars.push_back({.name = array, .kind = VarKind::kTensorArray});
    end_.push_back(OneOutput("write_to_array", {{"X", {Local(name)}}, {"I", {index_}}}, array));
    after_.push_back(
        OneOutput("tensor_array_to_tensor", {{"X", {array}}}, name, {{"use_stack", true}}));
  }

  BlockDesc &outer_, &body_;
  int32_t block_;
  std::string count_ = Name("@count"), iteration_ = Name("@iteration"), index_ = Name("@index"),
              more_ = Name("@more");
  std::vector<OpDesc> before_, after_;  // operators before and after the loop
  std::vector<OpDesc> start_, end_;     // operators at the start and the end of each iteration
};

bool IsRecurrent(const OpDesc& op) { return op.type == "recurrent"; }

}  // namespace

std::optional<Program> WriteOutRecurrent(const Program& program, const OpRegistry& registry) {
  const auto has_one = [](const BlockDesc& block) {
    return std::ranges::any_of(block.ops, IsRecurrent);
  };
  if (std::ranges::none_of(program.desc().blocks, has_one)) return std::nullopt;
  ProgramDesc desc = program.desc();
  for (size_t at = 0; at < desc.blocks.size(); ++at) {
    BlockDesc& block = desc.blocks[at];
    std::vector<OpDesc> ops;
    for (size_t i = 0; i < block.ops.size(); ++i) {
      AtOp(block, i, [&](const OpDesc& op) {
        if (!IsRecurrent(op)) return ops.push_back(op);
        const int32_t body = AttrOr(op, "sub_block", BlockRef{-1}).index;
        Require(std::cmp_greater(body, at) && body < std::ssize(desc.blocks),
                "attribute sub_block is {}, expected a block after its own", body);
        std::ranges::move(
            RecurrentLoop(registry.Get(op.type), op, block, desc.blocks[body], body).Finish(),
            std::back_inserter(ops));
      });
    }
    block.ops = std::move(ops);
  }
  return Program(std::move(desc));
}

}  // namespace skiff
