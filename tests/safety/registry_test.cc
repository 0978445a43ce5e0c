// Cases made from the schemas alone, so that a new operator joins by being registered. OpTest also
// damages each valid case, which reaches further into the kernels.

#include "skiff/op_registry.h"
#include "tests/op_test/damage.h"

namespace skiff::op_test {
namespace {

DType TypeFor(const OpDef& def, const SlotDef& slot) {
  const DTypeSet types = slot.types.empty() ? def.types : slot.types;
  for (const DType dtype : {DType::kFloat32, DType::kInt64, DType::kInt32}) {
    if (types.contains(dtype)) return dtype;
  }
  return DType::kBool;
}

// Every extent is `extent`, and a slot that takes any rank gets `rank`.
Specimen SpecimenOf(const OpDef& def, int rank, int64_t extent) {
  Specimen specimen;
  specimen.may_be_invalid = true;
  OpDesc op{def.type};
  for (const SlotDef& slot : def.inputs) {
    if (slot.internal || (slot.optional && !slot.name.ends_with("@GRAD"))) continue;
    const Dims dims(static_cast<size_t>(slot.rank == kAnyRank ? rank : slot.rank), extent);
    specimen.feeds[slot.name] = RandomTensor(TypeFor(def, slot), dims, 0, 0, 2);
    op.inputs.push_back({slot.name, {slot.name}});
  }
  for (const SlotDef& slot : def.outputs) {
    if (slot.internal) continue;
    op.outputs.push_back({slot.name, {specimen.fetches.emplace_back(slot.name + ".out")}});
  }
  for (const AttrDef& attr : def.attrs) {
    if (!attr.required) continue;
    if (attr.type == "int") op.SetAttr(attr.name, 1);
    if (attr.type == "float") op.SetAttr(attr.name, 0.5f);
    if (attr.type == "ints") op.SetAttr(attr.name, std::vector<int32_t>{1, 1});
    if (attr.type == "floats") op.SetAttr(attr.name, std::vector<float>{1, 2});
  }
  specimen.program.Edit([&](ProgramDesc& desc) { desc.blocks[0].ops = {op}; });
  return specimen;
}

class RegistryTest : public testing::TestWithParam<std::string> {};

TEST_P(RegistryTest, GivesAResultOrAnError) {
  for (const auto& [rank, extent] : {std::pair(0, 1), {1, 4}, {2, 4}, {2, 0}, {3, 1}, {4, 2}}) {
    EXPECT_TRUE(
        SurvivesDamage(SpecimenOf(BuiltinOps().Get(GetParam()), rank, extent), 6, BuiltinOps()));
  }
}

INSTANTIATE_TEST_SUITE_P(All, RegistryTest, testing::ValuesIn(BuiltinOps().Types()),
                         [](const auto& each) { return each.param; });

}  // namespace
}  // namespace skiff::op_test
