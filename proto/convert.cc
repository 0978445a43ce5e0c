// Reading moves the fields that a struct has out of the message, and keeps the remaining fields,
// serialised, in `extra`. Writing starts from `extra`. Optional scalars stay in it and are set only
// if they have changed, so a default is written explicitly only if the original file had it.

#include "proto/convert.h"

#include <array>
#include <utility>

#include "framework/check.h"

namespace skiff {
namespace {

using WireAttr = wire::OpDesc::Attr;
template <typename T>
using Repeated = google::protobuf::RepeatedPtrField<T>;

template <typename... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <typename... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

// Moves a repeated field's items into a vector of T.
template <typename T, typename Field>
std::vector<T> Take(Field* field) {
  std::vector<T> items;
  items.reserve(static_cast<size_t>(field->size()));
  for (auto& item : *field) items.push_back(T{std::move(item)});
  field->Clear();
  return items;
}

template <typename Message, typename Desc>
std::vector<Desc> TakeEach(Repeated<Message>* field, Desc (*read)(Message&)) {
  std::vector<Desc> descs;
  descs.reserve(static_cast<size_t>(field->size()));
  for (Message& message : *field) descs.push_back(read(message));
  field->Clear();
  return descs;
}

template <typename Field, typename T>
void Put(Field* field, const std::vector<T>& items) {
  field->Assign(items.begin(), items.end());
}

template <typename Message>
void StartFrom(const std::string& extra, Message& message) {
  Require(message.ParsePartialFromString(extra), "a description's `extra` field is damaged");
}

Scalar ReadScalar(wire::Scalar& scalar) {
  switch (scalar.type()) {
    case wire::Scalar::BOOLEAN: return {scalar.b()};
    case wire::Scalar::LONG: return {scalar.i()};
    case wire::Scalar::FLOAT64: return {scalar.r()};
    default: return {Complex{scalar.c().r(), scalar.c().i()}};
  }
}

void WriteScalar(const Scalar& scalar, wire::Scalar& out) {
  out.set_type(static_cast<wire::Scalar::Type>(scalar.value.index() + 1));
  std::visit(
      Overloaded{[&](bool value) { out.set_b(value); }, [&](int64_t value) { out.set_i(value); },
                 [&](double value) { out.set_r(value); },
                 [&](Complex value) {
                   out.mutable_c()->set_r(value.real);
                   out.mutable_c()->set_i(value.imag);
                 }},
      scalar.value);
}

// Strings and lists are moved out of `attr`; numbers are small enough to stay.
Attribute TakeValue(WireAttr& attr) {
  switch (attr.type()) {
    case wire::INT: return attr.i();
    case wire::FLOAT: return attr.f();
    case wire::STRING: return attr.has_s() ? std::exchange(*attr.mutable_s(), {}) : std::string();
    case wire::INTS: return Take<int32_t>(attr.mutable_ints());
    case wire::FLOATS: return Take<float>(attr.mutable_floats());
    case wire::STRINGS: return Take<std::string>(attr.mutable_strings());
    case wire::BOOLEAN: return attr.b();
    case wire::BOOLEANS: return Take<bool>(attr.mutable_bools());
    case wire::BLOCK: return BlockRef{attr.block_idx()};
    case wire::LONG: return attr.l();
    case wire::BLOCKS: return Take<BlockRef>(attr.mutable_blocks_idx());
    case wire::LONGS: return Take<int64_t>(attr.mutable_longs());
    case wire::FLOAT64S: return Take<double>(attr.mutable_float64s());
    case wire::VAR: return VarRef{attr.var_name()};
    case wire::VARS: return Take<VarRef>(attr.mutable_vars_name());
    case wire::FLOAT64: return attr.float64();
    case wire::SCALAR: return ReadScalar(*attr.mutable_scalar());
    default: return TakeEach(attr.mutable_scalars(), ReadScalar);
  }
}

void WriteValue(const Attribute& attribute, WireAttr& out) {
  out.set_type(static_cast<wire::AttrType>(attribute.index()));
  std::visit(
      Overloaded{[&](int32_t value) { out.set_i(value); }, [&](float value) { out.set_f(value); },
                 [&](const std::string& value) { out.set_s(value); },
                 [&](const std::vector<int32_t>& list) { Put(out.mutable_ints(), list); },
                 [&](const std::vector<float>& list) { Put(out.mutable_floats(), list); },
                 [&](const std::vector<std::string>& list) { Put(out.mutable_strings(), list); },
                 [&](bool value) { out.set_b(value); },
                 [&](const std::vector<bool>& list) { Put(out.mutable_bools(), list); },
                 [&](BlockRef block) { out.set_block_idx(block.index); },
                 [&](int64_t value) { out.set_l(value); },
                 [&](const std::vector<BlockRef>& list) {
                   for (const BlockRef block : list) out.add_blocks_idx(block.index);
                 },
                 [&](const std::vector<int64_t>& list) { Put(out.mutable_longs(), list); },
                 [&](const std::vector<double>& list) { Put(out.mutable_float64s(), list); },
                 [&](const VarRef& var) { out.set_var_name(var.name); },
                 [&](const std::vector<VarRef>& list) {
                   for (const VarRef& var : list) out.add_vars_name(var.name);
                 },
                 [&](double value) { out.set_float64(value); },
                 [&](const Scalar& scalar) { WriteScalar(scalar, *out.mutable_scalar()); },
                 [&](const std::vector<Scalar>& list) {
                   for (const Scalar& scalar : list) WriteScalar(scalar, *out.add_scalars());
                 }},
      attribute);
}

// A hand-written program may say `type: FLOAT i: 2`, which would otherwise silently mean 0.
void RequireValueOfType(const WireAttr& attr) {
  // The field that holds each AttrType's value.
  static constexpr std::array kFields = {3,  4,  5,  6,  7,  8,  10, 11, 12,
                                         13, 14, 15, 16, 17, 18, 19, 20, 21};
  const auto* own = WireAttr::descriptor()->FindFieldByNumber(kFields.at(attr.type()));
  const auto* reflection = WireAttr::GetReflection();
  if (own->is_repeated() ? reflection->FieldSize(attr, own) > 0 : reflection->HasField(attr, own)) {
    return;
  }
  std::vector<const google::protobuf::FieldDescriptor*> present;
  reflection->ListFields(attr, &present);
  const bool stray = present.back()->number() > WireAttr::kTypeFieldNumber;
  if (own->is_repeated() && !stray) return;  // an empty list
  Fail(ErrorKind::kType, "attribute {} has the type {}, whose value goes in `{}`, but has {}",
       attr.name(), wire::AttrType_Name(attr.type()), own->name(),
       stray ? Format("`{}`", present.back()->name()) : "no value");
}

AttrDesc ReadAttr(WireAttr& attr) {
  RequireValueOfType(attr);
  AttrDesc desc{attr.name(), TakeValue(attr)};
  attr.clear_name();
  desc.extra = attr.SerializePartialAsString();
  return desc;
}

SlotDesc ReadSlot(wire::OpDesc::Var& slot) {
  SlotDesc desc{slot.parameter(), Take<std::string>(slot.mutable_arguments())};
  slot.clear_parameter();
  desc.extra = slot.SerializePartialAsString();
  return desc;
}

void WriteSlot(const SlotDesc& slot, wire::OpDesc::Var& out) {
  StartFrom(slot.extra, out);
  out.set_parameter(slot.name);
  Put(out.mutable_arguments(), slot.vars);
}

OpDesc ReadOp(wire::OpDesc& op) {
  OpDesc desc{op.type(), TakeEach(op.mutable_inputs(), ReadSlot),
              TakeEach(op.mutable_outputs(), ReadSlot)};
  try {
    desc.attrs = TakeEach(op.mutable_attrs(), ReadAttr);
  } catch (const Error& error) {
    throw error.In(desc.type);
  }
  op.clear_type();
  desc.extra = op.SerializePartialAsString();
  return desc;
}

void WriteOp(const OpDesc& op, wire::OpDesc& out) {
  StartFrom(op.extra, out);
  out.set_type(op.type);
  for (const SlotDesc& slot : op.inputs) WriteSlot(slot, *out.add_inputs());
  for (const SlotDesc& slot : op.outputs) WriteSlot(slot, *out.add_outputs());
  for (const AttrDesc& attr : op.attrs) {
    WireAttr& message = *out.add_attrs();
    StartFrom(attr.extra, message);
    message.set_name(attr.name);
    WriteValue(attr.value, message);
  }
}

VarDesc ReadVar(wire::VarDesc& var) {
  VarDesc desc{.name = var.name(),
               .kind = static_cast<VarKind>(var.type().type()),
               .persistable = var.persistable(),
               .stop_gradient = var.stop_gradient()};
  if (var.type().has_lod_tensor()) {
    wire::VarType::LoDTensorDesc& tensor = *var.mutable_type()->mutable_lod_tensor();
    desc.dtype = static_cast<DType>(tensor.tensor().data_type());
    desc.dims = Take<int64_t>(tensor.mutable_tensor()->mutable_dims());
    desc.lod_level = tensor.lod_level();
  }
  var.clear_name();
  desc.extra = var.SerializePartialAsString();
  return desc;
}

wire::VarType::Type WireType(int number) {
  Require(wire::VarType::Type_IsValid(number), "{} is not one of Paddle's types", number);
  return static_cast<wire::VarType::Type>(number);
}

void WriteVar(const VarDesc& var, wire::VarDesc& out) {
  StartFrom(var.extra, out);
  out.set_name(var.name);
  out.mutable_type()->set_type(WireType(static_cast<int>(var.kind)));
  if (var.persistable != out.persistable()) out.set_persistable(var.persistable);
  if (var.stop_gradient != out.stop_gradient()) out.set_stop_gradient(var.stop_gradient);

  const bool loaded_bare = !var.extra.empty() && !out.type().has_lod_tensor() && var.dims.empty();
  if (var.kind == VarKind::kTensorArray && var.extra.empty()) {
    wire::VarType::TensorDesc& item = *out.mutable_type()->mutable_tensor_array()->mutable_tensor();
    item.set_data_type(WireType(static_cast<int>(var.dtype)));
    Put(item.mutable_dims(), var.dims);
  }
  if (loaded_bare || (var.kind != VarKind::kLoDTensor && !out.type().has_lod_tensor())) return;
  wire::VarType::LoDTensorDesc& tensor = *out.mutable_type()->mutable_lod_tensor();
  tensor.mutable_tensor()->set_data_type(WireType(static_cast<int>(var.dtype)));
  Put(tensor.mutable_tensor()->mutable_dims(), var.dims);
  if (var.lod_level != tensor.lod_level()) tensor.set_lod_level(var.lod_level);
}

BlockDesc ReadBlock(wire::BlockDesc& block) {
  BlockDesc desc{block.parent_idx(), TakeEach(block.mutable_vars(), ReadVar),
                 TakeEach(block.mutable_ops(), ReadOp)};
  desc.extra = block.SerializePartialAsString();
  return desc;
}

}  // namespace

ProgramDesc FromWire(wire::ProgramDesc& message) {
  ProgramDesc program{TakeEach(message.mutable_blocks(), ReadBlock), message.version().version()};
  program.extra = message.SerializePartialAsString();
  return program;
}

wire::ProgramDesc ToWire(const ProgramDesc& program) {
  wire::ProgramDesc message;
  StartFrom(program.extra, message);
  if (program.version != message.version().version()) {
    message.mutable_version()->set_version(program.version);
  }
  for (const BlockDesc& block : program.blocks) {
    wire::BlockDesc& out = *message.add_blocks();
    StartFrom(block.extra, out);
    out.set_idx(message.blocks_size() - 1);
    out.set_parent_idx(block.parent);
    for (const VarDesc& var : block.vars) WriteVar(var, *out.add_vars());
    for (const OpDesc& op : block.ops) WriteOp(op, *out.add_ops());
  }
  return message;
}

}  // namespace skiff
