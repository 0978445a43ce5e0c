// The operators with which Paddle's training programs look after their weights and gradients.

#include <algorithm>
#include <array>
#include <functional>

#include "operators/train/family.h"

namespace skiff::ops {
namespace {

struct AverageAccumulates {
  float window;
  int64_t min_window, max_window;
};

constexpr std::array<const char*, 3> kSumSlots = {"sum_1", "sum_2", "sum_3"};
constexpr std::array<const char*, 3> kCountSlots = {"num_accumulates", "old_num_accumulates",
                                                    "num_updates"};

std::string InSlot(const char* stem) { return std::string("in_") + stem; }
std::string OutSlot(const char* stem) { return std::string("out_") + stem; }

void InferAverageAccumulates(const AverageAccumulates& /*attrs*/, InferContext& ctx) {
  for (const char* stem : kSumSlots) {
    RequireSameShape(ctx.In(InSlot(stem)), ctx.In("param"));
    ctx.Output(OutSlot(stem), ctx.In(InSlot(stem)));
  }
  for (const char* stem : kCountSlots) {
    RequireNumel(ctx.In(InSlot(stem)), 1);
    ctx.Output(OutSlot(stem), ctx.In(InSlot(stem)));
  }
}

void ComputeAverageAccumulates(const AverageAccumulates& attrs, ComputeContext& ctx) {
  std::array<LoDTensor, 3> sums;
  std::array<LoDTensor, 3> counts;
  for (size_t i = 0; i < sums.size(); ++i) {
    sums[i] = ctx.In(InSlot(kSumSlots[i])).value->Clone();
    counts[i] = ctx.In(InSlot(kCountSlots[i])).value->Clone();
  }
  const auto advance = [](LoDTensor& count) {
    return count.data<int64_t>()[0] = (Dim(count.data<int64_t>()[0]) + 1).value();
  };
  const int64_t accumulated = advance(counts[0]);
  const int64_t updates = advance(counts[2]);
  const auto longest = Saturate<int64_t>(static_cast<float>(updates) * attrs.window);
  const bool is_full =
      accumulated >= std::max(attrs.min_window, std::min(attrs.max_window, longest));

  // A float sum of more terms would lose their last digits.
  constexpr int64_t kMaxTerms = 16384;
  Visit(kFloats, sums[0].dtype(), [&]<typename T>() {
    const std::span<const T> param = ctx.In("param").value->data<T>();
    for (size_t i = 0; i < param.size(); ++i) {
      T& recent = sums[0].data<T>()[i];
      T& earlier = sums[1].data<T>()[i];
      recent += param[i];
      if (updates % kMaxTerms == 0) earlier += std::exchange(recent, 0);
      if (is_full) sums[2].data<T>()[i] = std::exchange(recent, 0) + std::exchange(earlier, 0);
    }
  });
  if (is_full) counts[1].data<int64_t>()[0] = std::exchange(counts[0].data<int64_t>()[0], 0);
  for (size_t i = 0; i < sums.size(); ++i) {
    ctx.Output(OutSlot(kSumSlots[i]), sums[i]);
    ctx.Output(OutSlot(kCountSlots[i]), counts[i]);
  }
}

void CoalesceRecipe(const NoAttrs& /*attrs*/, Recipe& r) {
  std::vector<Recipe::Argument> parts;
  for (const Term& input : r.InList("Input")) {
    r.Output("Output", input.Then("assign"));
    parts.push_back({"X", input.Then("reshape2", {{"shape", Dims{-1}}})});
  }
  r.Output("FusedOutput", r.Apply("concat", parts));
}

}  // namespace

void RegisterBookkeeping(OpRegistry& ops) {
  auto average = ops.Define<AverageAccumulates>(
                        "average_accumulates",
                        "Adds param to the sums from which ModelAverage takes a mean over a window "
                        "of steps. When the window is full, out_sum_3 takes the other two over.")
                     .Types(kFloats)
                     .In("param")
                     .Attr("average_window", &AverageAccumulates::window, 0)
                     .Attr("min_average_window", &AverageAccumulates::min_window, 10000)
                     .Attr("max_average_window", &AverageAccumulates::max_window, kRequired)
                     .Infer(InferAverageAccumulates)
                     .Compute(ComputeAverageAccumulates);
  for (const char* stem : kSumSlots) average.In(InSlot(stem)).Out(OutSlot(stem));
  constexpr SlotOptions kCount{.types = Types<int64_t>{}};
  for (const char* stem : kCountSlots) average.In(InSlot(stem), kCount).Out(OutSlot(stem), kCount);

  auto coalesce = ops.Define("coalesce_tensor",
                             "Output is Input, and FusedOutput has all its elements in one vector. "
                             "Unlike in Paddle, the two do not share memory.")
                      .In("Input", {.list = true})
                      .Out("Output", {.list = true})
                      .Out("FusedOutput")
                      .Neutral("copy_data", true)
                      .Neutral("set_constant", false)
                      .Neutral("use_align", false)
                      .Neutral("concated_shapes", std::vector<int32_t>())
                      .Neutral("concated_ranks", std::vector<int32_t>())
                      .Recipe(CoalesceRecipe);
  for (const char* name : {"align_size", "check_name", "constant", "dtype", "persist_output",
                           "user_defined_size_of_dtype"})
    coalesce.Ignore(name);

  for (const char* type : {"merge_selected_rows", "get_tensor_from_selected_rows"}) {
    ops.Define(type, "X itself. skiff keeps a sparse gradient as a tensor with rows of zeros.")
        .In("X")
        .Out("Out")
        .Recipe(
            [](const NoAttrs& /*attrs*/, Recipe& r) { r.Output("Out", r.In("X").Then("assign")); });
  }
}

}  // namespace skiff::ops
