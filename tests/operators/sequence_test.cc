#include "tests/operators/sequences.h"

namespace skiff::op_test {
namespace {

const Dims kLengths = {2, 0, 3, 1};

TEST(LookupTable, DropsTheLastAxisOfItsIds) {
  const LoDTensor table = RandomTensor(kF32, {4, 3});
  const LoDTensor ids = Tensor({3, 1}, {3, 1, 0}, kI64).WithLengths({1, 2});
  ExpectOut("lookup_table", {{"W", table}, {"Ids", ids}}, {{"padding_idx", 1}},
            Rows(table, {3, -1, 0}).WithLoD(ids.lod()));
  ExpectRefused("lookup_table", {{"W", table}, {"Ids", Zeros({3, 2}, kI64)}}, {}, "end in 1");
}

TEST(LoDReset, TakesALoDOrOffsets) {
  const LoDTensor x = Ragged({1, 2}, {2});
  const LoD nested = LoD::FromLengths({{1, 2}, {0, 2, 1}});
  const AttrDesc target = {"target_lod", Ints{0, 0, 2, 3}};
  ExpectOut("lod_reset", {{"X", x}}, {target}, x.WithLengths({0, 2, 1}));
  ExpectOut("lod_reset", {{"X", x}}, {target, {"append", true}}, x.WithLoD(nested));
  ExpectOut("lod_reset", {{"X", x}, {"Y", Vector({0, 3}, kI32)}}, {target}, x.WithLengths({3}));
  ExpectOut("lod_reset", {{"X", x}, {"Y", Zeros({3, 1}).WithLoD(nested)}}, {}, x.WithLoD(nested));
  ExpectRefused("lod_reset", {{"X", x}}, {}, "target_lod");
  ExpectRefused("lod_reset", {{"X", x}}, {{"target_lod", Ints{0, 2}}}, "does not cover");
  ExpectRefused("lod_reset", {{"X", x}, {"Y", Vector({0, 4, 3}, kI32)}}, {}, "fall");
  ExpectRefused("lod_reset", {{"X", x}, {"Y", Zeros({3})}}, {}, "has no LoD");
}

TEST(SequenceReshape, CutsEachSequenceAnew) {
  const LoDTensor x = Ragged(kLengths, {4});
  ExpectOut("sequence_reshape", {{"X", x}}, {{"new_dim", 2}},
            x.Reshaped({12, 2}).WithLengths({4, 0, 6, 2}));
  ExpectRefused("sequence_reshape", {{"X", x}}, {{"new_dim", 8}}, "12 elements");
}

TEST(SequenceExpand, RepeatsRowsOrSequences) {
  const SlotValue y = {"Y", Zeros({6, 1}).WithLoD(LoD::FromLengths({{1, 3}, kLengths}))};
  for (const DType dtype : {kF32, kI64}) {
    const LoDTensor x = Counting({4, 2, 3}, dtype);
    const LoDTensor repeated = Rows(x, {0, 0, 2, 2, 2, 3});
    ExpectOut("sequence_expand", {{"X", x}, y}, {}, repeated);
    ExpectOut("sequence_expand_as", {{"X", x}, y}, {}, repeated.WithLoD(y.tensor.lod()));
    ExpectOut("sequence_expand", {{"X", x.WithLengths({3, 1})}, y}, {{"ref_level", 0}},
              Rows(x, {0, 1, 2, 3, 3, 3}).WithLengths({3, 1, 1, 1}));
  }
  const SlotValue x = {"X", Zeros({3, 1})};
  ExpectOut("sequence_expand", {x, {"Y", Ragged({0, 0, 0}, {1})}}, {}, Zeros({0, 1}));
  ExpectRefused("sequence_expand", {x, y}, {}, "3 rows, but");
  ExpectRefused("sequence_expand", {x, y}, {{"ref_level", 2}}, "ref_level is 2");
  ExpectRefused("sequence_expand_as", {x, {"Y", Zeros({3})}}, {}, "has no LoD");
}

}  // namespace
}  // namespace skiff::op_test
