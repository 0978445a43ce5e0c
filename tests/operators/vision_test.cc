// The layers of vision models that work channel by channel.

#include "tests/operators/cases.h"

namespace skiff::op_test {
namespace {

const AttrDesc kNhwc = {"data_format", "NHWC"};

TEST(Prelu, HasASlopeForAllOrEachChannelOrEachElement) {
  for (const Dims& dims : {Dims{2, 19, 3, 2}, Dims{0, 2, 1, 1}}) {
    const LoDTensor x = RandomTensor(kF32, dims).WithLengths({dims[0]});
    for (const auto& [mode, shape] :
         {std::pair("all", Dims{1, 1, 1, 1}), std::pair("channel", Dims{1, dims[1], 1, 1}),
          std::pair("element", Dims{1, dims[1], dims[2], dims[3]})}) {
      const LoDTensor alpha = RandomTensor(kF32, shape, 1, -2, 2);
      const LoDTensor out = Tabulate(kF32, dims, [&](Dims i) {
        const double value = At(x, i);
        for (size_t axis = 0; axis < i.size(); ++axis) i[axis] %= alpha.dims()[axis];
        return value > 0 ? value : At(alpha, i) * value;
      });
      ExpectOut("prelu", {{"X", x}, {"Alpha", alpha}}, {{"mode", mode}}, out.WithLoD(x.lod()));
      ExpectOut("prelu", {{"X", ChannelsLast(x)}, {"Alpha", ChannelsLast(alpha)}},
                {{"mode", mode}, kNhwc}, ChannelsLast(out));
    }
  }
  const Inputs inputs = {{"X", Zeros({2, 3})}, {"Alpha", Zeros({2})}};
  ExpectRefused("prelu", inputs, {}, "expected 1");
  ExpectRefused("prelu", inputs, {{"mode", "channel"}}, "expected 3");
  ExpectRefused("prelu", inputs, {{"mode", "element"}}, "expected 3");
}

}  // namespace
}  // namespace skiff::op_test
