// Building loops and branches, and differentiating through them and through tensor arrays.

#include <cmath>

#include "skiff/op_test.h"
#include "skiff/skiff.h"
#include "tests/op_test/damage.h"
#include "tests/op_test/test_device.h"
#include "tests/support.h"

namespace skiff {
namespace {

using layers::Variables;

// The inputs are x, a float64 matrix, w, a float64 vector, and n, an integer.
class ControlGradient : public testing::Test {
 protected:
  static constexpr DType kF64 = DType::kFloat64;

  ControlGradient() {
    feeds["x"] = op_test::RandomTensor(kF64, {6, 2}, 1).WithLengths({1, 3, 2});
    feeds["w"] = op_test::RandomTensor(kF64, {2}, 2);
  }

  Variable Int(float value) { return layers::FillConstant(net, {1}, value, DType::kInt64); }

  Variable Op(const char* type, std::vector<SlotDesc> inputs, std::vector<AttrDesc> attrs = {}) {
    return net.Append({type, std::move(inputs), {}, std::move(attrs)}).front();
  }

  // for (i = 0; i < count; ++i) state = body(i, state)
  Variables For(const Variable& count, Variables state,
                const std::function<Variables(const Variable&, const Variables&)>& body) {
    state.push_back(Int(0));
    state = layers::WhileLoop([&](const Variables& s) { return layers::LessThan(s.back(), count); },
                              [&](const Variables& s) {
                                Variables next = body(s.back(), s);
                                next.push_back(s.back() + Int(1));
                                return next;
                              },
                              state);
    state.pop_back();
    return state;
  }

  std::vector<LoDTensor> Run(const Program& program, const Names& fetches, int64_t count,
                             const Place& place = CPUPlace{}, const Options& options = {}) {
    feeds["n"] = LoDTensor::From<int64_t>({1}, {count});
    return Model(program, {}, {place, fetches, options}).Run(feeds);
  }

  // Central differences of the program as it was before it was differentiated.
  LoDTensor Slopes(const Program& forward, const std::string& loss, const std::string& input,
                   int64_t count) {
    constexpr double kStep = 1e-6;
    feeds["n"] = LoDTensor::From<int64_t>({1}, {count});
    const Model model(forward, {}, {.fetches = {loss}, .execution = Options::Reference()});
    LoDTensor slopes(kF64, feeds[input].dims());
    for (int64_t i = 0; i < slopes.numel(); ++i) {
      const auto loss_at = [&](double shift) {
        Feeds moved = feeds;
        (moved[input] = feeds[input].Clone()).data<double>()[i] += shift;
        return model.Run(moved)[0].data<double>()[0];
      };
      slopes.data<double>()[i] = (loss_at(kStep) - loss_at(-kStep)) / (2 * kStep);
    }
    return slopes;
  }

  // Checks the gradients of x and w for each value of n, in every way that a program can run.
  void ExpectGradients(const Variable& result, const Dims& counts) {
    const Variable loss = layers::ReduceSum(layers::Sin(result + 0.5f));
    const Program forward = main;
    const Variables gradients = Gradients({loss}, {x, w}, {.allow_unused = true});
    const Names names(gradients.begin(), gradients.end());
    const Program saved = ParseProgram(SerializeProgram(main));
    for (const int64_t count : counts) {
      const std::vector<LoDTensor> expected = {Slopes(forward, loss, "x", count),
                                               Slopes(forward, loss, "w", count)};
      for (const std::vector<LoDTensor>& got :
           {Run(main, names, count, CPUPlace{}, Options::Reference()), Run(saved, names, count),
            Run(main, names, count, CPUPlace{}, {.check_memory = true}),
            Run(main, names, count, op_test::TestPlace())}) {
        for (size_t i = 0; i < got.size(); ++i) {
          EXPECT_TRUE(op_test::Near(got[i].WithLoD({}), expected[i], {{1e-7, 1e-7}}))
              << names[i] << " for n = " << count;
        }
      }
    }
    EXPECT_TRUE(op_test::SurvivesDamage({main, feeds, names}, 20, BuiltinOps()));
  }

  Program main, startup;
  Builder net{main, startup};
  Variable x = net.Data("x", {-1, 2}, {.dtype = kF64, .lod_level = 1});
  Variable w = net.Data("w", {2}, {.dtype = kF64});
  Variable n = net.Data("n", {1}, {.dtype = DType::kInt64});
  Feeds feeds;
};

TEST_F(ControlGradient, ALoopRunsAsOftenAsItsConditionSays) {
  const Variable power =
      For(n, {w}, [&](const Variable&, const Variables& s) { return Variables{s[0] * w}; })[0];
  const Variable slope = Gradients({power}, {w})[0];
  feeds["w"] = LoDTensor::From<double>({2}, {2, -3});
  const std::vector<LoDTensor> results = Run(main, {power, slope}, 3);
  EXPECT_EQ(Elements<double>(results[0]), (std::vector<double>{16, 81}));
  EXPECT_EQ(Elements<double>(results[1]), (std::vector<double>{32, -108}));
}

TEST_F(ControlGradient, StatesSwapAndBecomeActiveLate) {
  const Variable zero = layers::FillLike(x, 0);
  const Variables last = For(n, {x, zero, zero}, [&](const Variable&, const Variables& s) {
    return Variables{layers::Tanh(s[2] + s[0] * w), s[0], s[1]};
  });
  ExpectGradients(last[2] * last[0], {0, 1, 2, 5});
}

TEST_F(ControlGradient, AStateMayGrowOrBeReplaced) {
  const Variables last = For(n, {x, w}, [&](const Variable&, const Variables& s) {
    return Variables{layers::Concat({layers::Sin(s[0]) * s[1], x}), layers::FillLike(w, 2)};
  });
  EXPECT_FALSE(last[0].meta().value_or(TensorMeta{}).shape.at(0).known());
  ExpectGradients(last[0] * last[1], {0, 1, 3});
}

TEST_F(ControlGradient, ALoopSeesTheValueThatAVariableHadThen) {
  const Variable factor = w * 2;
  const Variable y = For(n, {x}, [&](const Variable&, const Variables& s) {
    return Variables{layers::Tanh(s[0] * factor)};
  })[0];
  layers::Assign(layers::Exp(factor), factor);
  ExpectGradients(y * factor, {2});
}

TEST_F(ControlGradient, BranchesAndLoopsNest) {
  const Variable y = For(n, {x}, [&](const Variable& i, const Variables& outer) {
    return For(i, {outer[0] * w}, [&](const Variable& j, const Variables& s) {
      return layers::Cond(
          layers::Equal(j, Int(1)), [&] { return Variables{layers::Sin(s[0]) * outer[0]}; },
          [&] { return Variables{s[0] + layers::Square(w)}; });
    });
  })[0];
  ExpectGradients(y, {0, 1, 4});
}

TEST_F(ControlGradient, OnlyTheBranchThatRunsCounts) {
  const Variables y = layers::Cond(
      layers::LessThan(n, Int(1)), [&] { return Variables{x * w, x}; },
      [&] { return Variables{layers::Exp(x), layers::FillLike(x, 3)}; });
  const Variable z = layers::Sqrt(layers::Square(y[0]) + 1) * y[1];
  net.AppendBlock({"conditional_block",
                   {{"Cond", {layers::Equal(n, Int(2))}}},
                   {},
                   {{"is_scalar_condition", true}}},
                  [&] {
                    layers::Assign(z * w * y[0], z);
                    return Variables();
                  });
  ExpectGradients(z, {0, 1, 2});
}

TEST_F(ControlGradient, AnArrayIsWrittenReadAndJoined) {
  const Variable steps = net.Array("steps", {-1, 2}, kF64);
  layers::ArrayWrite(x, Int(0), steps);
  For(n, {}, [&](const Variable& i, const Variables&) {
    const Variable next = layers::ArrayRead(steps, i) * w + layers::ArrayRead(steps, Int(0));
    layers::ArrayWrite(layers::Tanh(next), layers::ArrayLength(steps), steps);
    return Variables();
  });
  layers::ArrayWrite(x * x, Int(0), steps);
  const Variable side_by_side = Op("tensor_array_to_tensor", {{"X", {steps}}}, {{"axis", 1}});
  ExpectGradients(layers::ArrayStack(steps, 1) * layers::Mean(layers::Exp(side_by_side)), {0, 3});
}

TEST_F(ControlGradient, AnArrayIsCopiedAndSliced) {
  const Variable all = net.Array("all", {-1, 2}, kF64);
  const Variable copy = net.Array("copy", {-1, 2}, kF64);
  const Variable tail = net.Array("tail", {-1, 2}, kF64);
  for (const float i : {0.0f, 1.0f, 2.0f}) layers::ArrayWrite(x * (w + i), Int(i), all);
  layers::Assign(all, copy);
  layers::ArrayWrite(layers::Exp(x), n, all);
  const std::vector<AttrDesc> bounds = {{"axes", Dims{0}}, {"starts", Dims{-2}}, {"ends", Dims{9}}};
  net.Append({"slice_array", {{"Input", {copy}}}, {{"Out", {tail}}}, bounds});
  const Variable item = Op("slice_array_dense", {{"Input", {all}}}, bounds);
  ExpectGradients(layers::ArrayStack(tail) * item, {1, 2});
}

TEST_F(ControlGradient, SequencesRunStepByStep) {
  const Variable table = Op("lod_rank_table", {{"X", {x}}});
  const auto by_table = [&](const char* type, const Variable& v) {
    return Op(type, {{"X", {v}}, {"RankTable", {table}}});
  };
  const Variable inputs = by_table("lod_tensor_to_array", x);
  const Variable first = by_table("reorder_lod_tensor_by_rank", Op("sequence_pool", {{"X", {x}}}));
  const Variable outputs = net.Array("outputs", {-1, 2}, kF64);
  For(Op("max_sequence_len", {{"RankTable", {table}}}), {first},
      [&](const Variable& i, const Variables& s) {
        const Variable live =
            Op("shrink_rnn_memory", {{"X", {s[0]}}, {"RankTable", {table}}, {"I", {i}}});
        const Variable next = layers::Tanh(live * w + layers::ArrayRead(inputs, i));
        layers::ArrayWrite(next, i, outputs);
        return Variables{next};
      });
  ExpectGradients(by_table("array_to_lod_tensor", outputs) * x, {0});
}

TEST_F(ControlGradient, RowsAreSplitAndMerged) {
  const Variable mask = layers::LessThan(
      Op("range", {{"Start", {Int(0)}}, {"End", {Int(3)}}, {"Step", {Int(1)}}}), n);
  const Variables sides = net.Append({"split_lod_tensor", {{"X", {x}}, {"Mask", {mask}}}});
  ExpectGradients(Op("merge_lod_tensor", {{"X", {x}},
                                          {"Mask", {mask}},
                                          {"InTrue", {sides[0] * w}},
                                          {"InFalse", {layers::Exp(sides[1])}}}),
                  {0, 1, 3});
}

TEST_F(ControlGradient, ARecurrentOperatorIsALoop) {
  ProgramDesc desc = main.desc();
  desc.blocks.push_back(
      {.parent = 0,
       .vars = {{.name = "x"}, {.name = "old"}, {.name = "sum"}, {.name = "h"}},
       .ops = {{"elementwise_add", {{"X", {"x"}}, {"Y", {"old"}}}, {{"Out", {"sum"}}}},
               {"elementwise_mul", {{"X", {"sum"}}, {"Y", {"w"}}}, {{"Out", {"h"}}}}}});
  desc.blocks[0].ops.push_back(
      {"recurrent",
       {{"inputs", {"x"}}, {"initial_states", {"w"}}, {"parameters", {"w"}}},
       {{"outputs", {"h"}}},
       {{"ex_states", Names{"old"}},
        {"states", Names{"h"}},
        {"reverse", true},
        {"sub_block", BlockRef{1}}}});
  const Program forward(desc);
  Program program = forward;
  Builder builder(program, startup);
  const Variable loss = layers::ReduceSum(builder.Var("h"));
  const Program with_loss = program;
  const Variables gradients = Gradients({loss}, {builder.Var("x"), builder.Var("w")});
  const std::vector<LoDTensor> got = Run(program, {gradients[0], gradients[1]}, 0);
  EXPECT_TRUE(op_test::Near(got[0].WithLoD({}), Slopes(with_loss, loss, "x", 0), {{1e-7, 1e-7}}));
  EXPECT_TRUE(op_test::Near(got[1], Slopes(with_loss, loss, "w", 0), {{1e-7, 1e-7}}));
}

TEST_F(ControlGradient, DropoutInALoopKeepsEachMask) {
  const Variable y = For(n, {x}, [&](const Variable&, const Variables& s) {
    return Variables{layers::Dropout(s[0], 0.25f)};
  })[0];
  const Variable slope = Gradients({y}, {x})[0];
  const std::vector<LoDTensor> results = Run(main, {y, slope * x}, 3);
  EXPECT_TRUE(op_test::Near(results[1].WithLoD({}), results[0].WithLoD({})));
}

TEST_F(ControlGradient, ALoopIsDifferentiatedForSeveralTargetsButOnlyOnce) {
  const Variables last = For(n, {x, w}, [&](const Variable&, const Variables& s) {
    return Variables{layers::Tanh(s[0] * s[1]), layers::Sin(s[1])};
  });
  const Variable slope = Gradients({last[1]}, {w})[0];
  const uint64_t stamp = main.stamp();
  EXPECT_TRUE(Throws(ErrorKind::kUnsupported, "pop_frame", [&] { Gradients({slope}, {w}); }));
  EXPECT_EQ(main.stamp(), stamp);
  ExpectGradients(last[0], {2});
}

TEST_F(ControlGradient, OnlyOperatorsOnThePathNeedAGradient) {
  const Variables last = For(n, {x, x}, [&](const Variable&, const Variables& s) {
    return Variables{s[0] * w, Op("nextafter", {{"x", {s[0]}}, {"y", {s[1]}}})};
  });
  EXPECT_TRUE(Throws(ErrorKind::kUnsupported, "nextafter", [&] { Gradients({last[1]}, {x}); }));
  ExpectGradients(last[0], {2});
}

TEST_F(ControlGradient, StopGradientHoldsInsideABlock) {
  const Variable y = For(n, {layers::FillLike(w, 1)}, [&](const Variable&, const Variables& s) {
    const Variable held = w * 2;
    held.SetStopGradient();
    return Variables{s[0] * held};
  })[0];
  EXPECT_TRUE(Throws(ErrorKind::kValue, "has stop_gradient", [&] { Gradients({y}, {w}); }));
}

TEST_F(ControlGradient, OnlyARunThatNeedsThemKeepsFrames) {
  const Variable y = For(
      n, {w}, [&](const Variable&, const Variables& s) { return Variables{layers::Sin(s[0])}; })[0];
  const Variable slope = Gradients({y}, {w})[0];
  const Options tight{.memory_limit = 1 << 18};
  EXPECT_EQ(Run(main, {y}, 2000, CPUPlace{}, tight)[0].numel(), 2);
  EXPECT_THROW(Run(main, {slope}, 2000, CPUPlace{}, tight), Error);

  const auto pushes = [](const Program& program) {
    return std::ranges::count(program.desc().blocks.at(1).ops, "push_frame", &OpDesc::type);
  };
  EXPECT_EQ(pushes(ForInference(main, {y})), 0);
  EXPECT_EQ(pushes(ForInference(main, {slope})), 1);
}

TEST_F(ControlGradient, AParameterInALoopIsTrained) {
  const Variable sum =
      For(Int(4), {layers::FillConstant(net, {1}, 0)}, [&](const Variable&, const Variables& s) {
        return Variables{s[0] + net.Parameter("step", {1})};
      })[0];
  Sgd(1.0f / 32).Minimize(layers::Square(sum - 2));
  Executor executor(CPUPlace{});
  executor.Run(startup);
  executor.Run(main, {}, {sum});
  EXPECT_EQ(Elements(executor.scope().Get("step")), Floats{0.5f});
}

TEST(ControlExample, TheRecurrentLayerOfTheManualLearns) {
  Program main, startup;
  Builder net(main, startup);
  auto x = net.Data("x", {-1, 8});
  auto steps = layers::Slice(layers::ShapeOf(x), {0}, {0}, {1});
  auto count = [&](float n) { return layers::FillConstant(net, {1}, n, DType::kInt32); };
  auto outputs = net.Array("outputs", {1, 16});
  layers::WhileLoop([&](const Variables& s) { return layers::LessThan(s[0], steps); },
                    [&](const Variables& s) {
                      auto both = layers::Concat({layers::Gather(x, s[0]), s[1]}, 1);
                      auto hidden = layers::Tanh(nn::Fc(both, 16));
                      layers::ArrayWrite(hidden, s[0], outputs);
                      return Variables{s[0] + count(1), hidden};
                    },
                    {count(0), layers::FillConstant(net, {1, 16}, 0)});
  auto loss = layers::Mean(layers::Square(layers::ArrayStack(outputs) - 1));
  Sgd(0.1f).Minimize(loss);

  Trainer trainer(main, startup, loss);
  const auto step = [&](int64_t rows) {
    return trainer.Step({{"x", op_test::RandomTensor(DType::kFloat32, {rows, 8})}}).loss;
  };
  const double first = step(7);
  while (trainer.steps() < 100) step(1 + trainer.steps() % 9);
  EXPECT_LT(step(7), first / 10);
}

TEST_F(ControlGradient, AMistakeInABlockLeavesTheProgramAsItWas) {
  const Variable yes = layers::Equal(n, n);
  const OpDesc branch{"conditional_block", {{"Cond", {yes}}}, {}, {{"is_scalar_condition", true}}};
  const std::string before = SerializeProgram(main);
  EXPECT_TRUE(Throws(ErrorKind::kValue, "while one of its blocks is open", [&] {
    net.AppendBlock(branch, [&] { return Gradients({x * net.Parameter("p", {2}, {kF64})}, {x}); });
  }));
  EXPECT_TRUE(Throws(ErrorKind::kValue, "expected one bool", [&] {
    net.AppendBlock({"while", {{"Condition", {n}}}}, [] { return Variables(); });
  }));
  EXPECT_TRUE(Throws(ErrorKind::kValue, "not to relu",
                     [&] { net.AppendBlock({"relu"}, [] { return Variables(); }); }));
  EXPECT_EQ(SerializeProgram(main), before);
  EXPECT_TRUE(startup.global_block().ops.empty());

  Variables local;
  net.AppendBlock(branch, [&] {
    local.push_back(x * 2);
    return Variables();
  });
  EXPECT_TRUE(Throws(ErrorKind::kValue, "local to a block that has ended",
                     [&] { layers::Relu(local[0]); }));
}

}  // namespace
}  // namespace skiff
