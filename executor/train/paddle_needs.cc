#include "executor/train/paddle_needs.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "skiff/export.h"
#include "skiff/op_registry.h"

namespace skiff {
namespace {

// The built-in operators that are not among `get_all_op_names()` of Paddle 2.6.2. A test checks
// this list against the registry and tests/train/paddle_operators.txt.
// clang-format off
constexpr auto kNotInPaddle = std::to_array<std::string_view>({
    "argsort_grad_grad", "array_to_lod_tensor_grad", "assign_grad", "baddbmm", "binomial",
    "bitwise_left_shift", "bitwise_right_shift", "cast_grad", "conv2d_transpose_bias",
    "conv3d_planes", "conv3d_transpose_planes", "copysign", "copysign_grad", "cos_sim", "diag",
    "elementwise_mod_grad", "expand_as", "expand_as_grad", "flatten", "flatten_grad", "flip_grad",
    "fractional_max_pool2d", "fractional_max_pool2d_grad", "fractional_max_pool3d",
    "fractional_max_pool3d_grad", "gammaincc", "gammaincc_grad", "gammaln", "gammaln_grad",
    "grid_sampler_derivative", "index_offsets", "interp_antialias", "interp_antialias_grad",
    "isfinite", "linear_scan", "linear_scan_grad", "lod_tensor_to_array_grad", "lp_pool2d",
    "lstm_unit", "lstm_unit_grad", "masked_fill", "mean_iou", "median", "merge_lod_tensor_grad",
    "merge_lod_tensor_infer_grad", "one_hot", "pad_constant_like", "pad_constant_like_grad",
    "pool2d_grad_grad", "pop_frame", "prroi_pool", "prroi_pool_derivative", "prroi_pool_grad",
    "push_frame", "read_from_array_grad", "reduce_as", "reorg", "reorg_grad", "repeat",
    "repeat_grad", "reverse_grad", "rnn_memory_helper", "roi_perspective_transform",
    "roi_perspective_transform_grad", "roi_pool_grad_grad", "scale_grad", "select_input_grad",
    "sequence_context", "sequence_context_grad", "sequence_reverse_grad", "share_data_grad",
    "sigmoid_focal_loss", "sigmoid_focal_loss_grad", "sign_grad", "slice_array",
    "slice_array_dense", "slice_array_dense_grad", "slice_array_grad", "smooth_l1_loss",
    "smooth_l1_loss_grad", "space_to_depth", "space_to_depth_grad", "spatial_transformer_grid",
    "spatial_transformer_grid_grad", "split_lod_tensor_grad", "squeeze", "squeeze_grad",
    "standard_gamma", "sum_grad", "sum_gradients", "sum_pool2d", "sum_pool2d_grad", "swiglu",
    "sync_batch_norm", "sync_batch_norm_grad", "target_assign", "top_k_grad_grad",
    "top_k_v2_grad_grad", "unsqueeze", "unsqueeze_grad", "write_to_array_grad", "zero_gradient",
});
// clang-format on

// The defaults of the attributes that skiff does not decode, and Paddle 3 needs.
const std::multimap<std::string_view, AttrDesc>& UndecodedDefaults() {
  static const std::multimap<std::string_view, AttrDesc> kDefaults = {
      {"bicubic_interp_v2", {"align_mode", 1}},
      {"nearest_interp_v2", {"align_mode", 1}},
      {"repeat_interleave", {"output_size", int64_t{-1}}},
      {"round", {"decimals", 0}},
      {"softmax_with_cross_entropy", {"numeric_stable_mode", true}},
      {"top_k_v2", {"sorted", true}},
      {"unpool", {"unpooling_type", "max"}},
  };
  return kDefaults;
}

void AddDefaults(OpDesc& op) {
  const OpDef* def = BuiltinOps().Find(op.type);
  if (def == nullptr) return;
  const auto add = [&](const std::string& name, const Attribute& value) {
    if (op.FindAttr(name) == nullptr) op.attrs.push_back({name, value});
  };
  // Paddle 1's name for the axis of flip and roll is dims. Adding the default for either name would
  // override the other.
  const Attribute* dims = op.FindAttr("dims");
  if (dims != nullptr && std::ranges::count(def->attrs, "dims", &AttrDef::name) > 0)
    add("axis", Attribute(*dims));
  for (const AttrDef& attr : def->attrs) {
    // Of assign_value's lists of elements, Paddle reads the first that is present.
    if (!attr.default_value || attr.name == "dims" || attr.name.ends_with("values")) continue;
    add(attr.name, *attr.default_value);
  }
  for (auto [entry, end] = UndecodedDefaults().equal_range(op.type); entry != end; ++entry)
    add(entry->second.name, entry->second.value);
  // Paddle 2 reads a flag for each axis of a slice. With -1, it finds the extent as it runs.
  const auto* axes = std::get_if<std::vector<int32_t>>(op.FindAttr("axes"));
  if (op.type.ends_with("slice") && axes != nullptr)
    add("infer_flags", std::vector<int32_t>(axes->size(), -1));
}

}  // namespace

bool PaddleLacks(std::string_view type) { return std::ranges::count(kNotInPaddle, type) > 0; }

std::vector<std::string> OutputsThatPaddleNeeds(std::string_view type) {
  static const std::map<std::string_view, std::vector<std::string>> kOutputs = {
      {"accuracy", {"Correct", "Total"}},
      {"anchor_generator", {"Variances"}},
      {"batch_norm", {"SavedMean", "SavedVariance"}},
      {"deformable_psroi_pooling", {"TopCount"}},
      {"edit_distance", {"SequenceNum"}},
      {"huber_loss", {"Residual"}},
      {"layer_norm", {"Mean", "Variance"}},
      {"linear_chain_crf", {"Alpha", "EmissionExps", "TransitionExps"}},
      {"lrn", {"MidOut"}},
      {"max_pool2d_with_index", {"Mask"}},
      {"max_pool3d_with_index", {"Mask"}},
      {"norm", {"Norm"}},
      {"rnn", {"DropoutState", "Reserve"}},
      {"roi_pool", {"Argmax"}},
      {"sync_batch_norm", {"SavedMean", "SavedVariance"}},
      {"unique", {"Index"}},
      {"warpctc", {"WarpCTCGrad"}},
      {"warprnnt", {"warprnntgrad"}},
      {"yolov3_loss", {"ObjectnessMask", "GTMatchMask"}},
  };
  const auto found = kOutputs.find(type);
  return found == kOutputs.end() ? std::vector<std::string>() : found->second;
}

std::vector<int32_t> PortBackwardRanges(OpDesc& op) {
  const bool assigns = op.type == "set_value";
  const auto is_bound = [](const SlotDesc& slot) {
    return !slot.vars.empty() && slot.name != "Input" && slot.name != "ValueTensor";
  };
  if ((!assigns && op.type != "strided_slice") || std::ranges::any_of(op.inputs, is_bound))
    return {};
  const char* steps_name = assigns ? "steps" : "strides";
  const auto list = [&](const char* name) {
    const Attribute* value = op.FindAttr(name);
    return value != nullptr ? AttributeAs<Dims>(*value) : Dims();
  };
  const Dims axes = list("axes");
  Dims starts = list("starts");
  Dims ends = list("ends");
  Dims steps = list(steps_name);
  if (starts.size() != axes.size() || ends.size() != axes.size() || steps.size() != axes.size())
    return {};

  std::vector<int32_t> flipped;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (steps[i] >= 0 || ends[i] != -1) continue;
    ends[i] = assigns ? INT32_MIN : INT32_MAX;
    if (assigns) continue;
    // For strided_slice, no value of `ends` means "through the first item" to both Paddle 2 and
    // Paddle 3. So the axis is flipped, and the slice goes forwards.
    flipped.push_back(static_cast<int32_t>(axes[i]));
    starts[i] = -1 - starts[i];
    steps[i] = -std::max<int64_t>(steps[i], -INT32_MAX);
  }
  if (ends == list("ends")) return {};
  for (const auto& [name, values] :
       {std::pair("starts", starts), {"ends", ends}, {steps_name, steps}}) {
    std::vector<int32_t> narrow(values.size());
    std::ranges::transform(values, narrow.begin(), [](int64_t value) {
      return static_cast<int32_t>(std::clamp<int64_t>(value, INT32_MIN, INT32_MAX));
    });
    op.SetAttr(name, narrow);
  }
  return flipped;
}

void AddDefaultAttrs(Program& program) {
  program.Edit([](ProgramDesc& desc) {
    for (BlockDesc& block : desc.blocks) {
      for (OpDesc& op : block.ops) {
        AddDefaults(op);
        if (op.type != "cast" || op.FindAttr("in_dtype") != nullptr || op.Input("X").empty())
          continue;
        if (const VarDesc* x = block.FindVar(op.Input("X")[0]))
          op.SetAttr("in_dtype", static_cast<int32_t>(x->dtype));
      }
    }
  });
}

}  // namespace skiff
