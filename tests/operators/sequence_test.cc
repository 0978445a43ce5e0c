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
  ExpectRefused("lod_reset", {{"X", x}, {"Y", Vector({0, 4, 3}, kI32)}}, {}, "decrease");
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

TEST(SequencePool, PoolsEachSequenceAlone) {
  using Summary = double (*)(const Doubles&);
  static constexpr Summary kSum = [](const Doubles& v) { return std::reduce(v.begin(), v.end()); };
  const LoDTensor x = Ragged(kLengths, {2, 2}).WithLoD(LoD::FromLengths({{3, 1}, kLengths}));
  const std::vector<LoDTensor> sequences = Singly(x);
  for (const auto& [type, pool] : std::vector<std::pair<const char*, Summary>>{
           {"SUM", kSum},
           {"AVERAGE", [](const Doubles& v) { return kSum(v) / static_cast<double>(v.size()); }},
           {"SQRT", [](const Doubles& v) { return kSum(v) / std::sqrt(v.size()); }},
           {"MAX", [](const Doubles& v) { return std::ranges::max(v); }},
           {"FIRST", [](const Doubles& v) { return v.front(); }},
           {"LAST", [](const Doubles& v) { return v.back(); }}}) {
    const LoDTensor out = Tabulate(kF32, {4, 2, 2}, [&](const Dims& i) {
      Doubles column(kLengths[i[0]]);
      for (int64_t t = 0; double& value : column) value = At(sequences[i[0]], {t++, i[1], i[2]});
      return column.empty() ? 0.5 : pool(column);
    });
    ExpectOut("sequence_pool", {{"X", x}}, {{"pooltype", type}, {"pad_value", 0.5f}},
              out.WithLengths({3, 1}));
  }
  ExpectOutput({"sequence_pool",
                {{"X", Vector({1, 3, 5, 5}).WithLengths({2, 0, 2})}},
                {{"pooltype", "MAX"}},
                {{"Out", Vector({3, 0, 5})}, {"MaxIndex", Vector({1, -1, 2}, kI32)}}});
  ExpectOut("sequence_pool", {{"X", Ragged({0, 0}, {1})}}, {}, Zeros({2, 1}));
}

TEST(SequenceSoftmax, NormalisesEachSequenceAlone) {
  const LoDTensor x = Tensor({6, 1}, {100, 101, -1, 0, 2, -200}).WithLengths(kLengths);
  Doubles out;
  for (const LoDTensor& sequence : Singly(x)) {
    double sum = 0;
    for (const double value : Elements(sequence)) sum += std::exp(value);
    for (const double value : Elements(sequence)) out.push_back(std::exp(value) / sum);
  }
  ExpectOut("sequence_softmax", {{"X", x}}, {}, Tensor({6, 1}, out).WithLoD(x.lod()));
}

TEST(SequencePad, GoesToAPaddedBatchAndBack) {
  const SlotValue length = {"Length", LoDTensor::From({4}, kLengths)};
  for (const DType dtype : {kF32, kI64}) {
    const LoDTensor x = Counting({6, 2}, dtype).WithLengths(kLengths);
    const LoDTensor padded =
        Rows(x, {0, 1, -1, -1, -1, -1, 2, 3, 4, 5, -1, -1}, 9).Reshaped({4, 3, 2});
    ExpectOutput({"sequence_pad",
                  {{"X", x}, {"PadValue", Vector({9}, dtype)}},
                  {},
                  {{"Out", padded}, length}});
    ExpectOut("sequence_unpad", {{"X", padded}, length}, {}, x);
  }
  const Inputs one = {{"X", Counting({1, 2}).WithLengths({1})}, {"PadValue", Vector({7, 8})}};
  ExpectOut("sequence_pad", one, {{"padded_length", 2}}, Tensor({1, 2, 2}, {1, 2, 7, 8}));
  ExpectOut("sequence_unpad", {{"X", Counting({2, 2})}, {"Length", Vector({1, 2}, kI64)}}, {},
            Tensor({3, 1}, {1, 3, 4}).WithLengths({1, 2}));
  ExpectRefused("sequence_pad", one, {{"padded_length", 0}}, "a sequence of 1 rows");
  ExpectRefused("sequence_pad", {one[0], {"PadValue", Zeros({3})}}, {}, "expected [2]");
  ExpectRefused("sequence_unpad", {{"X", Zeros({4, 2})}, length}, {}, "holds 3");
  ExpectRefused("sequence_unpad", {{"X", Zeros({4, 2})}}, {}, "Length", ErrorKind::kNotFound);
}

TEST(SequenceMask, MarksTheStepsWithinEachLength) {
  const SlotValue x = {"X", Tensor({3, 1}, {1, 0, 2}, kI32)};
  const auto expect = [](const Inputs& inputs, const Attrs& attrs, const LoDTensor& mask) {
    ExpectOutput({"sequence_mask", inputs, attrs, {{"Y", mask}}});
  };
  expect({x}, {}, Tensor({3, 1, 2}, {1, 0, 0, 0, 1, 1}, kI64));
  expect({x}, {{"maxlen", 3}, {"out_dtype", 5}}, Tensor({3, 1, 3}, {1, 0, 0, 0, 0, 0, 1, 1, 0}));
  expect({x, {"MaxLenTensor", Vector({1}, kI32)}}, {{"maxlen", 3}, {"out_dtype", 0}},
         Tensor({3, 1, 1}, {1, 0, 1}, DType::kBool));
  expect({{"X", Zeros({0}, kI64)}}, {}, Zeros({0, 0}, kI64));
  ExpectRefused("sequence_mask", {x, {"MaxLenTensor", Zeros({2}, kI32)}}, {}, "2 elements");
}

TEST(SequenceReorderings, ReverseAndJoinEachSequenceAlone) {
  const LoDTensor all = Counting({9, 2});
  const LoDTensor x = Rows(all, {0, 1, 2, 3, 4, 5}).WithLengths(kLengths);
  const LoDTensor y = Rows(all, {6, 7, 8}).WithLengths({1, 2, 0, 0});
  ExpectOutput(
      {"sequence_reverse", {{"X", x}}, {}, {{"Y", Rows(x, {1, 0, 4, 3, 2, 5}).WithLoD(x.lod())}}});
  ExpectOut("sequence_concat", {{"X", x}, {"X", y}}, {},
            Rows(all, {0, 1, 6, 7, 8, 2, 3, 4, 5}).WithLengths({3, 2, 3, 1}));
  ExpectOut("sequence_concat", {{"X", Ragged({0, 0, 0, 0}, {2})}, {"X", x}}, {}, x);
  ExpectRefused("sequence_concat", {{"X", x}, {"X", y.WithLengths({3})}}, {}, "1 sequences");
  ExpectRefused("sequence_concat", {{"X", x}, {"X", Ragged(kLengths, {3})}}, {}, "[6, 2]");
}

TEST(SequenceConv, SlidesAlongEachSequenceAlone) {
  const LoDTensor x = Ragged(kLengths, {2});
  const LoDTensor filter = RandomTensor(kF32, {6, 3}, 1);
  const LoDTensor padding = RandomTensor(kF32, {2, 2}, 2);
  for (const auto& [start, trainable] : {std::pair(-1, false), {1, false}, {-1, true}, {0, true}}) {
    Doubles out;
    for (const LoDTensor& sequence : Singly(x)) {
      const int64_t length = sequence.dims()[0];
      const auto element = [&](int64_t t, int64_t j) {
        if (t >= 0 && t < length) return At(sequence, {t, j});
        return trainable ? At(padding, {(t < 0 ? t : t - length) - start, j}) : 0;
      };
      Extend(out, Elements(Tabulate(kF64, {length, 3}, [&](const Dims& i) {
               double sum = 0;
               for (int64_t k = 0; k < 6; ++k) {
                 sum += element(i[0] + start + k / 2, k % 2) * At(filter, {k, i[1]});
               }
               return sum;
             })));
    }
    ExpectOut("sequence_conv", {{"X", x}, {"Filter", filter}, {"PaddingData", padding}},
              {{"contextLength", 3}, {"contextStart", start}, {"paddingTrainable", trainable}},
              Tensor({6, 3}, out).WithLoD(x.lod()));
  }
  const LoDTensor rows = Counting({3, 1}).WithLengths({2, 1});
  ExpectOut("sequence_context", {{"X", rows}, {"Y", rows}}, {{"contextLength", 2}},
            Tensor({3, 2}, {1, 2, 2, 0, 3, 0}).WithLoD(rows.lod()));
  ExpectRefused("sequence_conv", {{"X", x}, {"Filter", filter}},
                {{"contextLength", 3}, {"contextStride", 2}}, "contextStride");
}

TEST(CtcAlign, MergesAndDropsWithinEachSequence) {
  const auto tokens = [](const Doubles& values, const Dims& lengths) {
    return Tensor({std::ssize(values), 1}, values, kI64).WithLengths(lengths);
  };
  const auto expect = [](const LoDTensor& x, const Attrs& attrs, const LoDTensor& out) {
    ExpectOutput({"ctc_align", {{"Input", x}}, attrs, {{"Output", out}}});
  };
  const LoDTensor x = tokens({1, 1, 1, 0, 1, 0}, kLengths);
  expect(x, {}, tokens({1, 1, 1}, {1, 0, 2, 0}));
  expect(x, {{"merge_repeated", false}}, tokens({1, 1, 1, 1}, {2, 0, 2, 0}));
  expect(x, {{"blank", 1}}, tokens({0, 0}, {0, 0, 1, 1}));
  expect(tokens({0, 0}, {1, 1}), {}, tokens({-1}, {1, 0}));

  const SlotValue padded = {"Input", Tensor({2, 3}, {2, 2, 3, 0, 1, 4}, kI32)};
  ExpectOutput({"ctc_align",
                {padded, {"InputLength", Tensor({2, 1}, {3, 2}, kI32)}},
                {{"padding_value", -1}},
                {{"Output", Tensor({2, 3}, {2, 3, -1, 1, -1, -1}, kI32)},
                 {"OutputLength", Tensor({2, 1}, {2, 1}, kI32)}}});
  ExpectRefused("ctc_align", {padded, {"InputLength", Vector({1, 4}, kI32)}}, {}, "holds 4");
  ExpectRefused("ctc_align", {padded}, {}, "has no LoD");
}

TEST(Sequences, NeedALoD) {
  const SlotValue x = {"X", Zeros({2, 1})};
  for (const char* type :
       {"sequence_pool", "sequence_softmax", "sequence_reverse", "sequence_concat"}) {
    ExpectRefused(type, {x}, {}, "has no LoD");
  }
  ExpectRefused("sequence_reshape", {x}, {{"new_dim", 1}}, "has no LoD");
  ExpectRefused("sequence_pad", {x, {"PadValue", Zeros({1})}}, {}, "has no LoD");
  ExpectRefused("sequence_conv", {x, {"Filter", Zeros({1, 1})}}, {{"contextLength", 1}},
                "has no LoD");
}

}  // namespace
}  // namespace skiff::op_test
