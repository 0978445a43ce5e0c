#include "proto/pir/writer.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <unordered_set>
#include <utility>

#include "framework/check.h"

namespace skiff::pir {
namespace {

int32_t NumberOf(DType dtype) { return static_cast<int32_t>(dtype); }

template <typename T>
std::vector<T> ListOf(const std::vector<Scalar>& values) {
  std::vector<T> list;
  list.reserve(values.size());
  for (const Scalar& value : values) {
    const auto* integer = std::get_if<int64_t>(&value.value);
    list.push_back(integer != nullptr ? static_cast<T>(*integer)
                                      : Saturate<T>(AttributeAs<double>(value)));
  }
  return list;
}

// Returns the values of assign_value in the attribute for their type. Paddle reads the attribute
// that serves all types only if the program lists its operators' versions.
AttrDesc ValuesAttr(DType dtype, const std::vector<Scalar>& values) {
  switch (dtype) {
    case DType::kBool: return {"bool_values", ListOf<int32_t>(values)};
    case DType::kInt32: return {"int32_values", ListOf<int32_t>(values)};
    case DType::kInt64: return {"int64_values", ListOf<int64_t>(values)};
    case DType::kFloat32: return {"fp32_values", ListOf<float>(values)};
    case DType::kFloat64: return {"fp64_values", ListOf<double>(values)};
    default: return {"values", values};
  }
}

}  // namespace

Writer::Writer() {
  Declare({.name = {}, .kind = VarKind::kFeedHolder, .persistable = true}, "feed");
  Declare({.name = {}, .kind = VarKind::kFetchHolder, .persistable = true}, "fetch");
}

std::string Writer::Declare(VarDesc var, std::string name) {
  var.name = name;
  if (!types_.emplace(name, var).second)
    Fail(ErrorKind::kFormat, "two variables are named \"{}\"", name);
  BlockDesc& block = var.persistable ? program_.blocks[0] : Current();
  block.vars.push_back(std::move(var));
  return name;
}

std::string Writer::Temporary(VarDesc var) {
  return Declare(std::move(var), Format("%t{}", types_.size()));
}

VarDesc Writer::Like(const std::string& name, std::optional<DType> dtype) const {
  const VarDesc& var = types_.at(name);
  return {.name = {}, .kind = var.kind, .dtype = dtype.value_or(var.dtype), .dims = var.dims};
}

void Writer::Emit(OpDesc op) { Current().ops.push_back(std::move(op)); }

void Writer::Assign(const std::string& from, const std::string& to) {
  if (from != to) Emit({"assign", {{"X", {from}}}, {{"Out", {to}}}});
}

void Writer::Cast(const std::string& from, const std::string& to) {
  Emit({"cast",
        {{"X", {from}}},
        {{"Out", {to}}},
        {{"in_dtype", NumberOf(TypeOf(from))}, {"out_dtype", NumberOf(TypeOf(to))}}});
}

void Writer::Fill(const std::string& to, const Dims& shape, double value) {
  const std::string text =
      IsFloat(TypeOf(to)) ? Format("{}", value) : Format("{}", Saturate<int64_t>(value));
  Emit({"fill_constant",
        {},
        {{"Out", {to}}},
        {{"shape", shape},
         {"dtype", NumberOf(TypeOf(to))},
         {"value", static_cast<float>(value)},
         {"str_value", text}}});
}

void Writer::Fill(const std::string& to, const Dims& shape, const std::vector<Scalar>& values) {
  // Paddle 3 cannot read a list of float64 from a .pdmodel, and Paddle 2 cannot read one of
  // float16.
  const DType dtype = TypeOf(to);
  if (dtype == DType::kFloat64 || IsHalf(dtype)) {
    const std::vector<double> wide = ListOf<double>(values);
    if (wide.size() == 1 && std::ranges::count(shape, 1) == std::ssize(shape))
      return Fill(to, shape, wide.front());
    if (IsHalf(dtype) || std::ranges::equal(wide, ListOf<float>(values))) {
      const std::string narrow = Temporary(OfType(DType::kFloat32, shape));
      Fill(narrow, shape, values);
      return Cast(narrow, to);
    }
  }
  Emit({"assign_value",
        {},
        {{"Out", {to}}},
        {{"shape", std::vector<int32_t>(shape.begin(), shape.end())},
         {"dtype", NumberOf(TypeOf(to))},
         ValuesAttr(TypeOf(to), values)}});
}

void Writer::Feed(const std::string& name) {
  const auto position = static_cast<int32_t>(feeds_.size());
  feeds_.push_back({"feed", {{"X", {"feed"}}}, {{"Out", {name}}}, {{"col", position}}});
}

void Writer::Fetch(const std::string& name, int32_t position) {
  fetches_.push_back({"fetch", {{"X", {name}}}, {{"Out", {"fetch"}}}, {{"col", position}}});
}

void Writer::OpenBlock() {
  program_.blocks.push_back({.parent = static_cast<int>(block_)});
  block_ = program_.blocks.size() - 1;
}

void Writer::CloseBlock(OpDesc owner) {
  DropUnread();
  const bool is_loop = owner.type == "while";
  std::set<std::string> read;
  std::set<std::string> written;
  for (const OpDesc& op : Current().ops) {
    for (const std::string_view name : op.Reads()) read.emplace(name);
    for (const SlotDesc& slot : op.outputs) written.insert(slot.vars.begin(), slot.vars.end());
  }
  for (const VarDesc& var : Current().vars) {
    read.erase(var.name);
    written.erase(var.name);
  }
  // A loop may run zero times, and then its outputs keep their old values, so it reads those too.
  if (is_loop) read.insert(written.begin(), written.end());

  owner.SetAttr("sub_block", BlockRef{static_cast<int32_t>(block_)});
  block_ = static_cast<size_t>(Current().parent);
  owner.inputs.push_back({is_loop ? "X" : "Input", {read.begin(), read.end()}});
  owner.outputs = {
      {"Out", {written.begin(), written.end()}},
      {is_loop ? "StepScopes" : "Scope", {Temporary({.name = {}, .kind = VarKind::kStepScopes})}}};
  Emit(std::move(owner));
}

ProgramDesc Writer::Finish() {
  std::vector<OpDesc>& ops = Current().ops;
  ops.insert(ops.begin(), feeds_.begin(), feeds_.end());
  ops.insert(ops.end(), fetches_.begin(), fetches_.end());
  DropUnread();
  return std::move(program_);
}

// Drops the block's constants and stacks that have become attributes and lists.
void Writer::DropUnread() {
  std::unordered_set<std::string> unused;
  for (const VarDesc& var : Current().vars) {
    if (!var.persistable && var.kind == VarKind::kLoDTensor) unused.insert(var.name);
  }
  std::vector<OpDesc> kept;
  for (OpDesc& op : std::views::reverse(Current().ops)) {
    const bool only_gives =
        op.type == "fill_constant" || op.type == "assign_value" || op.type == "stack";
    if (only_gives && op.outputs.size() == 1 && op.outputs[0].vars.size() == 1 &&
        unused.contains(op.outputs[0].vars[0])) {
      continue;
    }
    for (const std::string_view name : op.Reads()) unused.erase(std::string(name));
    for (const SlotDesc& slot : op.outputs) {
      for (const std::string& name : slot.vars) unused.erase(name);
    }
    kept.push_back(std::move(op));
  }
  Current().ops.assign(std::move_iterator(kept.rbegin()), std::move_iterator(kept.rend()));
  std::erase_if(Current().vars, [&](const VarDesc& var) { return unused.contains(var.name); });
}

}  // namespace skiff::pir
