#include "proto/pir/adapt.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "proto/pir/values.h"

namespace skiff::pir {
namespace {

// Adds the attributes that Paddle 3 omits because they follow from types or defaults.
void Complete(OpDesc& op, DType first_input) {
  if (op.type == "cast") op.SetAttr("in_dtype", static_cast<int32_t>(first_input));
  if (op.type == "assert" && op.Input("Data").empty()) op.inputs.push_back({"Data", {}});
  if (op.type == "set_value") op.SetAttr("dtype", static_cast<int32_t>(first_input));
  for (const char* bound : {"min", "max"}) {
    if (op.type == "clip" && op.FindAttr(bound) == nullptr) op.SetAttr(bound, 0.0f);
  }
  if (op.type == "slice" && op.FindAttr("axes") == nullptr) {  // of an array
    op.SetAttr("axes", Ints{0});
    if (op.FindAttr("ends") == nullptr && op.Input("EndsTensor").empty() &&
        op.Input("EndsTensorList").empty()) {  // for one item
      op.SetAttr("ends", Ints{INT32_MAX});
      op.SetAttr("decrease_axis", Ints{0});
    }
  }
  // Paddle reads a slice's attributes even where tensors replace them, unless infer_flags says no.
  for (const char* bounds : {"starts", "ends"}) {
    if (op.type != "slice" || op.FindAttr(bounds) != nullptr) continue;
    const Ints unknown(ScalarsOf(*op.FindAttr("axes")).size(), -1);
    op.SetAttr(bounds, unknown);
    op.SetAttr("infer_flags", unknown);
  }
  if (const Attribute* axes = op.FindAttr("axes"); axes != nullptr && op.type == "strided_slice")
    op.SetAttr("infer_flags", Ints(ScalarsOf(*axes).size(), -1));
  const Attribute* axes = op.type.starts_with("reduce_") ? op.FindAttr("dim") : nullptr;
  if (axes != nullptr && *axes == Attribute(Ints())) op.SetAttr("reduce_all", true);
}

// Paddle 2.6 reads the values of set_value from an attribute only if the program lists its
// operators' versions. Otherwise it writes uninitialised memory, so the values are passed as a
// tensor.
void MoveValuesToTensor(OpDesc& set_value, DType dtype, Writer& out) {
  const Attribute* values = set_value.FindAttr("values");
  const Attribute* shape = set_value.FindAttr("shape");
  if (values == nullptr || shape == nullptr) return;
  const std::string tensor = out.Temporary(OfType(dtype, AttributeAs<Dims>(*shape)));
  out.Fill(tensor, AttributeAs<Dims>(*shape), AttributeAs<std::vector<Scalar>>(*values));
  std::erase_if(set_value.attrs,
                [](const AttrDesc& attr) { return attr.name == "values" || attr.name == "shape"; });
  set_value.inputs.push_back({"ValueTensor", {tensor}});
}

// Paddle 2.6 and 3.3 have no common way to say that a backward slice includes the first item, and
// only 3.3 takes an end of -1 as the last item. So a backward slice becomes a forward slice of the
// flipped input.
void SliceForwards(OpDesc& slice, Writer& out) {
  std::vector<Ints> lists;
  for (const char* name : {"axes", "starts", "ends", "strides"}) {
    const auto* list = std::get_if<Ints>(slice.FindAttr(name));
    if (list == nullptr || (!lists.empty() && list->size() != lists[0].size())) return;
    lists.push_back(*list);
  }
  Ints flipped;
  for (size_t i = 0; i < lists[0].size(); ++i) {
    auto [start, end, stride] = std::tie(lists[1][i], lists[2][i], lists[3][i]);
    if (stride >= 0) continue;
    flipped.push_back(lists[0][i]);
    start = -1 - start;
    end = -1 - end;
    stride = -std::max(stride, -INT32_MAX);
  }
  if (flipped.empty() || slice.inputs.empty()) return;
  const std::string source = slice.inputs[0].vars[0];
  const std::string input = out.Temporary(out.Like(source));
  out.Emit({"flip", {{"X", {source}}}, {{"Out", {input}}}, {{"axis", flipped}}});
  slice.inputs = {{"Input", {input}}};
  slice.SetAttr("starts", lists[1]);
  slice.SetAttr("ends", lists[2]);
  slice.SetAttr("strides", lists[3]);
}

// Detectors take their counts of boxes from a shape, which Paddle 3 has widened to int64.
void NarrowCounts(OpDesc& op, Writer& out) {
  for (SlotDesc& slot : op.inputs) {
    if (slot.name != "RoisNum" && slot.name != "MultiLevelRoIsNum") continue;
    for (std::string& name : slot.vars) {
      if (out.TypeOf(name) != DType::kInt64) continue;
      const std::string wide = std::exchange(name, out.Temporary(out.Like(name, DType::kInt32)));
      out.Cast(wide, name);
    }
  }
}

}  // namespace

void Adapt(OpDesc& op, Writer& out) {
  const DType first_input = op.inputs.empty() ? DType::kFloat32 : out.TypeOf(op.inputs[0].vars[0]);
  Complete(op, first_input);
  if (op.type == "set_value") MoveValuesToTensor(op, first_input, out);
  if (op.type == "strided_slice") SliceForwards(op, out);
  NarrowCounts(op, out);
}

}  // namespace skiff::pir
