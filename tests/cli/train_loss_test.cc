// The losses that train adds to a model.

#include <cmath>

#include "tests/cli/train_test.h"

namespace skiff::cli {
namespace {

TEST_F(TrainTest, CrossEntropyTakesLogitsOrASoftmaxAndAnyLabels) {
  const std::string logits = Var("x", "-1, 1") + Weight("w", "1, 2") + Binary("mul", "x", "w", "y");
  const std::string softmax = logits + Unary("softmax", "y", "p");
  WriteModel("logits", logits, {1, 2}, {0, 1});
  WriteModel("softmax", softmax + Unary("scale", "p", "out"), {1, 2}, {0, 1});
  WriteModel("moved",
             softmax + Unary("reshape2", "p", "out",
                             R"(attrs { name: "shape" type: INTS ints: [-1, 2] })"),
             {1, 2}, {0, 1});
  Write("0.npy", Npy("<i4", "3,", Bytes<int32_t>({1, 0, 0})));
  Write("1.npy", Npy("<i8", "3, 1", Bytes<int64_t>({1, 0, 0})));
  WriteFloats("2.npy", "3, 2", {0, 1, 1, 0, 1, 0});

  const double expected = (2 * std::log1p(std::exp(-1)) + std::log1p(std::exp(2))) / 3;
  for (const char* model : {"logits", "softmax", "moved"}) {
    for (const int form : {0, 1, 2}) {
      const Json report = Report({"train", model, "x=x.npy", fmt::format("label={}.npy", form),
                                  "--loss=cross_entropy", fmt::format("--out={}{}", model, form)});
      EXPECT_NEAR(report["first_loss"], expected, 1e-6) << model << form;
    }
  }
  const Words wrong = {"x=x.npy", "label=y.npy", "--loss=cross_entropy", "--out=no"};
  ExpectRefusal(Words{"train", "logits"} + wrong, {"holds 3", "from 0 to 1"});
  ExpectRefusal(Words{"train", "line"} + wrong, {"two or more classes"});
  WriteFloats("y.npy", "3, 2", {0, 255, 255, 0, 255, 0});
  ExpectRefusal(Words{"train", "logits"} + wrong, {"holds 255", "probabilities"});
}

TEST_F(TrainTest, ASoftmaxIsFoundBehindAnyReshapingOrTransposing) {
  const auto ints = [](const std::string& name, const std::string& list) {
    return fmt::format(R"(attrs {{ name: "{}" type: INTS ints: [{}] }})", name, list);
  };
  const auto softmax = [](const std::string& x, const std::string& type = "softmax") {
    return Unary(type, x, "p", R"(attrs { name: "axis" type: INT i: 1 })");
  };
  const auto expect_loss = [](const std::string& block, const std::string& label, double expected) {
    WriteModel("net", block, {1}, {1});
    fs::remove_all("a");
    const Json report =
        Report({"train", "net", "x=x.npy", "label=" + label, "--loss=cross_entropy", "--out=a"});
    EXPECT_NEAR(report["first_loss"], expected, 1e-5) << block;
  };
  const std::string scaling = Weight("w", "1") + Binary("elementwise_mul", "x", "w", "y");

  // The logits are (0, 10), and the label is the first class.
  WriteFloats("x.npy", "1, 2, 1, 1", {0, 10});
  Write("one.npy", Npy("|u1", "1,", std::string(1, '\0')));
  const std::string image = Var("x", "-1, 2, 1, 1") + scaling + softmax("y");
  const std::string to_rows = ints("shape", "-1, 2");
  for (const std::string& tail :
       {Unary("flatten", "p", "z"), Unary("flatten2", "p", "z"),
        Unary("reshape", "p", "z", to_rows), Unary("squeeze", "p", "z", ints("axes", "2, 3")),
        Unary("unsqueeze", "p", "z", ints("axes", "1")),
        Unary("reshape2", "p", "p", to_rows) + Unary("share_data", "p", "z"),
        Unary("transpose", "p", "z", ints("axis", "0, 2, 1, 3")),
        Unary("pixel_shuffle", "p", "z", R"(attrs { name: "upscale_factor" type: INT i: 1 })"),
        Unary("log", "p", "q") + Unary("exp", "q", "z"),
        Binary("elementwise_add", "p", "p", "q") +
            Unary("scale", "q", "z", R"(attrs { name: "scale" type: FLOAT f: 0.5 })"),
        Unary("cast", "p", "z", R"(attrs { name: "out_dtype" type: INT i: 6 })")}) {
    expect_loss(image + tail, "one.npy", std::log1p(std::exp(10)));
  }

  // Two positions have the logits (0, 3) and (1, 0), and both are of the first class. The two axes
  // have one extent, so only the operators tell which holds the classes.
  WriteFloats("x.npy", "1, 2, 2", {0, 1, 3, 0});
  Write("two.npy", Npy("<i2", "1, 2", std::string(4, '\0')));
  const std::string positions = Var("x", "-1, 2, 2") + scaling;
  const std::string swap = ints("axis", "0, 2, 1");
  for (const std::string& tail :
       {softmax("y") + Unary("transpose2", "p", "z", swap),
        softmax("y") + Unary("transpose2", "p", "q", swap) + Unary("transpose", "q", "z", swap),
        softmax("y") + Unary("reshape2", "p", "z", ints("shape", "-1, 2, 2")),
        softmax("y") + Op("einsum", In("Operands", "p") + Out("Out", "z") +
                                        R"(attrs { name: "equation" type: STRING s: "ncw->nwc" })"),
        softmax("y") + Unary("log", "p", "z"), softmax("y", "log_softmax")}) {
    expect_loss(positions + tail, "two.npy",
                (std::log1p(std::exp(3)) + std::log1p(std::exp(-1))) / 2);
  }
}

}  // namespace
}  // namespace skiff::cli
