#include "proto/pir/table.h"

#include <algorithm>
#include <array>

namespace skiff::pir {
namespace {

// Operators that keep their name and attributes, and have the input X, or X and Y, and the output
// Out.
// clang-format off
constexpr auto kUnary = std::to_array<std::string_view>({
    "abs", "acos", "acosh", "angle", "asin", "asinh", "assign", "atan", "atanh", "bernoulli",
    "bitwise_not", "broadcast_tensors", "ceil", "celu", "channel_shuffle", "conj", "cos", "cosh",
    "cumprod", "digamma", "elu", "erf", "erfinv", "exp", "expm1", "flip", "floor", "gelu",
    "gumbel_softmax", "is_empty", "lgamma", "log", "log10", "log1p", "log2", "log_softmax",
    "logcumsumexp", "logical_not", "logit", "logsigmoid", "meshgrid", "p_norm", "pixel_shuffle",
    "pixel_unshuffle", "poisson", "reciprocal", "relu", "relu6", "renorm", "round", "rsqrt", "selu",
    "shard_index", "shuffle_channel", "sigmoid", "sign", "silu", "sin", "sinh", "softmax",
    "softplus", "softsign", "sqrt", "square", "squared_l2_norm", "stanh", "swish", "tan", "tanh",
    "tanh_shrink", "thresholded_relu", "trunc", "unbind",
});
// clang-format on
constexpr auto kBinary = std::to_array<std::string_view>(
    {"bitwise_and", "bitwise_or", "bitwise_xor", "bmm", "dist", "dot", "equal", "equal_all",
     "greater_equal", "greater_than", "kron", "less_equal", "less_than", "logical_and",
     "logical_or", "logical_xor", "not_equal"});

constexpr std::string_view kReduced = "X ints:dim";
constexpr std::string_view kKeepDim = "keepdim>keep_dim";
constexpr std::string_view kAxisAndKeepDim = "axis>dim keepdim>keep_dim";
constexpr std::string_view kShape = "ints:shape/ShapeTensor/ShapeTensorList";
constexpr std::string_view kResized = "X OutSize SizeTensor Scale";
constexpr std::string_view kResizing = "data_format>data_layout ?scale";
constexpr std::string_view kNormalized = "X Mean Variance Scale Bias";
constexpr std::string_view kStatistics = "Y MeanOut VarianceOut SavedMean SavedVariance";
constexpr std::string_view kLinearlyQuantized = "X Scale ZeroPoint InAccum InState";
constexpr std::string_view kLinearResults = "Y OutState OutAccum OutScale";
constexpr std::string_view kAveraged = "X InScale InAccum InState";
constexpr std::string_view kAverages = "Out OutScale OutState OutAccum";

// clang-format off
constexpr auto kRows = std::to_array<Row>({
    // Element by element.
    {"add", "elementwise_add", "X Y"},
    {"add_n", "sum"},
    {"allclose", "", "Input Other Rtol Atol"},
    {"atan2", "", "X1 X2"},
    {"bitwise_left_shift", "", "x y", "out"},
    {"bitwise_right_shift", "", "x y", "out"},
    {"cast", "", "X", "Out", "dtype>out_dtype"},
    {"clip", "", "X float:min/Min float:max/Max"},
    {"copysign", "", "x y", "out"},
    {"divide", "elementwise_div", "X Y"},
    {"dropout", "", "X Seed float:dropout_prob", "Out Mask", "mode>dropout_implementation"},
    {"elementwise_pow", "", "X Y"},
    {"floor_divide", "elementwise_floordiv", "X Y"},
    {"fmax", "elementwise_fmax", "X Y"},
    {"fmin", "elementwise_fmin", "X Y"},
    {"gammaincc", "", "x y", "out"},
    {"gammaln", "lgamma"},
    {"hardshrink", "hard_shrink"},
    {"hardsigmoid", "hard_sigmoid"},
    {"hardswish", "hard_swish"},
    {"hardtanh", "brelu"},
    {"heaviside", "elementwise_heaviside", "X Y"},
    {"i0", "", "x", "out"},
    {"i0e", "", "x", "out"},
    {"i1", "", "x", "out"},
    {"i1e", "", "x", "out"},
    {"increment", "", "X", "Out", "value>step"},
    {"isclose", "", "Input Other Rtol Atol"},
    {"isfinite", "isfinite_v2"},
    {"isinf", "isinf_v2"},
    {"isnan", "isnan_v2"},
    {"leaky_relu", "", "X", "Out", "negative_slope>alpha"},
    {"lerp", "", "X Y Weight"},
    {"maximum", "elementwise_max", "X Y"},
    {"minimum", "elementwise_min", "X Y"},
    {"mish", "", "X", "Out", "lambda>threshold"},
    {"multiply", "elementwise_mul", "X Y"},
    {"nextafter", "", "x y", "out"},
    {"polygamma", "", "x", "out"},
    {"pow", "", "X", "Out", "y>factor"},
    {"prelu", "", "X Alpha"},
    {"remainder", "elementwise_mod", "X Y"},
    {"rrelu", "", "X", "Out Noise"},
    {"scale", "", "X float:scale/ScaleTensor"},
    {"softshrink", "", "X", "Out", "threshold>lambda"},
    {"subtract", "elementwise_sub", "X Y"},
    {"swiglu", "", "x y", "out"},
    {"where", "", "Condition X Y"},

    // Reductions and orders.
    {"all", "reduce_all", "X", "Out", kAxisAndKeepDim},
    {"amax", "reduce_amax", "X", "Out", kAxisAndKeepDim},
    {"amin", "reduce_amin", "X", "Out", kAxisAndKeepDim},
    {"any", "reduce_any", "X", "Out", kAxisAndKeepDim},
    {"argmax", "arg_max", "X int:axis"},
    {"argmin", "arg_min", "X int:axis"},
    {"argsort", "", "X", "Out Indices"},
    {"bincount", "", "X Weights int:minlength"},
    {"cummax", "", "x", "out indices"},
    {"cummin", "", "x", "out indices"},
    {"cumsum", "", "X int:axis"},
    {"frobenius_norm", "", kReduced, "Out", kKeepDim},
    {"histogram", "", "X Weight"},
    {"kthvalue", "", "X", "Out Indices"},
    {"logsumexp"},
    {"max", "reduce_max", kReduced, "Out", kKeepDim},
    {"mean", "reduce_mean", kReduced, "Out", kAxisAndKeepDim},
    {"mean_all", "mean"},
    {"median", "", "X", "Out MedianIndex"},
    {"min", "reduce_min", kReduced, "Out", kKeepDim},
    {"mode", "", "X", "Out Indices"},
    {"nanmedian", "", "X", "Out MedianIndex"},
    {"norm", "", "X", "Out Norm"},
    {"prod", "reduce_prod", kReduced, "Out", kKeepDim},
    {"reduce_as", "", "x target", "out"},
    {"searchsorted", "", "SortedSequence Values"},
    {"segment_pool", "", "X SegmentIds", "Out SummedIds"},
    {"sum", "reduce_sum", kReduced, "Out", "keepdim>keep_dim dtype>out_dtype"},
    {"topk", "top_k_v2", "X int:k/K", "Out Indices"},
    {"trace", "", "Input"},
    {"unique", "", "X", "Out Indices Index Counts"},
    {"unique_consecutive", "", "X", "Out Index Counts"},

    // New tensors.
    {"binomial", "", "count prob", "out"},
    {"empty", "", kShape},
    {"empty_like", "fill_any_like"},
    {"exponential", "", "X", "Out", "lam>lambda"},
    {"eye", "", "int:num_rows int:num_columns"},
    {"fill", "fill_any", "X float:value"},
    {"full_batch_size_like", "fill_constant_batch_size_like", "Input"},
    {"full_like", "fill_any_like", "X float:value"},
    {"full_with_tensor", "fill_constant", "ValueTensor ints:shape/ShapeTensor/ShapeTensorList"},
    {"gaussian", "gaussian_random", kShape},
    {"linspace", "", "Start Stop Num"},
    {"logspace", "", "Start Stop Num Base"},
    {"multinomial", "", "X int:num_samples"},
    {"numel", "size", "Input"},
    {"one_hot", "one_hot_v2", "X int:depth/depth_tensor"},
    {"randint", "", kShape},
    {"randperm", "", ""},
    {"sequence_mask", "", "X int:maxlen/MaxLenTensor", "Y"},
    {"shape", "", "Input"},
    {"standard_gamma", "", "x", "out"},
    {"tril_indices", "", "", "out"},
    {"triu_indices", "", "", "out"},
    {"uniform", "uniform_random", "ints:shape/ShapeTensor/ShapeTensorList float:min float:max"},

    // Moving elements.
    {"assign_out", "assign", "X -"},
    {"concat", "", "X int:axis/AxisTensor"},
    {"crop", "crop_tensor", "X ints:shape/Shape/ShapeTensor ints:offsets/Offsets/OffsetsTensor"},
    {"diag", "diag_v2"},
    {"diag_embed", "", "Input"},
    {"diagonal", "", "Input"},
    {"embedding", "lookup_table_v2", "Ids W", "Out", "sparse>is_sparse"},
    {"expand", "expand_v2", "X ints:shape/Shape/expand_shapes_tensor"},
    {"expand_as", "expand_as_v2", "X Y"},
    {"fill_diagonal_tensor", "", "X Y"},
    {"flatten", "flatten_contiguous_range"},
    {"frame"},
    {"gather", "", "X Index int:axis/Axis"},
    {"gather_nd", "", "X Index"},
    {"gather_tree", "", "Ids Parents"},
    {"index_add", "", "X Index AddValue"},
    {"index_put", "", "x indices value", "out"},
    {"index_sample", "", "X Index"},
    {"index_select", "", "X Index", "Out", "axis>dim"},
    {"masked_select", "", "X Mask", "Y"},
    {"memcpy", "assign", "X", "Out", "-dst_place_type"},
    {"memcpy_d2h", "assign", "X", "Out", "-dst_place_type"},
    {"memcpy_h2d", "assign", "X", "Out", "-dst_place_type"},
    {"multiplex", "", "X Ids"},
    {"nonzero", "where_index", "Condition"},
    {"overlap_add"},
    {"pad", "", "X float:pad_value"},
    {"pad3d", "", "X ints:paddings/Paddings", "Out", "pad_value>value"},
    {"print", "", "In"},
    {"put_along_axis", "", "Input Index Value", "Result",
     "axis>Axis reduce>Reduce include_self>Include_self"},
    {"repeat_interleave", "", "X", "Out", "repeats>Repeats axis>dim"},
    {"repeat_interleave_with_tensor_index", "repeat_interleave", "X RepeatsTensor", "Out",
     "axis>dim"},
    {"reshape", "reshape2", "X ints:shape/Shape/ShapeTensor"},
    {"roll", "", "X ints:shifts/ShiftsTensor"},
    {"scatter", "", "X Ids Updates"},
    {"scatter_nd_add", "", "X Index Updates"},
    {"set_value", "",
     "Input ints:starts//StartsTensorList ints:ends//EndsTensorList ints:steps//StepsTensorList"},
    {"set_value_with_tensor", "set_value",
     "Input ValueTensor "
     "ints:starts//StartsTensorList ints:ends//EndsTensorList ints:steps//StepsTensorList"},
    {"share_data", "assign"},
    {"slice", "",
     "Input ints:starts/StartsTensor/StartsTensorList ints:ends/EndsTensor/EndsTensorList"},
    {"split", "", "X ints:sections//SectionsTensorList int:axis/AxisTensor"},
    {"split_with_num", "split", "X int:axis/AxisTensor"},
    {"squeeze", "squeeze2", "X ints:axes"},
    {"stack", "", "X", "Y"},
    {"strided_slice", "",
     "Input ints:starts/StartsTensor/StartsTensorList ints:ends/EndsTensor/EndsTensorList "
     "ints:strides/StridesTensor/StridesTensorList"},
    {"take_along_axis", "", "Input Index", "Result", "axis>Axis"},
    {"tile", "", "X ints:repeat_times/RepeatTimes/repeat_times_tensor"},
    {"transpose", "transpose2", "X", "Out", "perm>axis"},
    {"tril", "tril_triu", "X", "Out", "lower=true"},
    {"triu", "tril_triu", "X", "Out", "lower=false"},
    {"unsqueeze", "unsqueeze2", "X ints:axes/AxesTensor/AxesTensorList"},
    {"unstack", "", "X", "Y"},

    // Layers.
    {"addmm", "", "Input X Y", "Out", "alpha>Alpha beta>Beta"},
    {"affine_channel", "", "X Scale Bias"},
    {"affine_grid", "", "Theta ints:output_shape/OutputShape", "Output"},
    {"baddbmm", "", "Input X Y", "Out", "alpha>Alpha beta>Beta"},
    {"batch_norm", "", kNormalized, kStatistics, "data_format>data_layout"},
    {"bicubic_interp", "bicubic_interp_v2", kResized, "Out", kResizing},
    {"bilinear", "bilinear_tensor_product", "X Y Weight Bias"},
    {"bilinear_interp", "bilinear_interp_v2", kResized, "Out", kResizing},
    {"conv2d", "", "Input Filter", "Output"},
    {"conv2d_transpose", "", "Input Filter ints:output_size", "Output"},
    {"conv3d", "", "Input Filter", "Output"},
    {"conv3d_transpose", "", "Input Filter", "Output"},
    {"cross", "", "X Y", "Out", "axis>dim"},
    {"cross_entropy_with_softmax", "softmax_with_cross_entropy", "Logits Label", "Softmax Loss"},
    {"deformable_conv", "", "Input Offset Filter Mask", "Output"},
    {"depthwise_conv2d", "", "Input Filter", "Output"},
    {"depthwise_conv2d_transpose", "", "Input Filter ints:output_size", "Output"},
    {"einsum", "", "Operands", "Out InnerCache XShape"},
    {"fold", "", "X", "Y"},
    {"fractional_max_pool2d", "", "x", "out mask"},
    {"fractional_max_pool3d", "", "x", "out mask"},
    {"grid_sample", "grid_sampler", "X Grid", "Output"},
    {"group_norm", "", "X Scale Bias", "Y Mean Variance", "data_format>data_layout"},
    {"instance_norm", "", "X Scale Bias", "Y SavedMean SavedVariance"},
    {"interp_antialias", "", kResized, "Out", kResizing},
    {"inverse", "", "Input", "Output"},
    {"layer_norm", "", "X Scale Bias", "Y Mean Variance"},
    {"linear_interp", "linear_interp_v2", kResized, "Out", kResizing},
    {"lp_pool2d", "", "x", "out"},
    {"lrn", "", "X", "Out MidOut"},
    {"matmul", "matmul_v2", "X Y", "Out", "transpose_x>trans_x transpose_y>trans_y"},
    {"matrix_power"},
    {"max_pool2d_with_index", "", "X", "Out Mask", "kernel_size>ksize"},
    {"max_pool3d_with_index", "", "X", "Out Mask", "kernel_size>ksize"},
    {"maxout"},
    {"multi_dot"},
    {"mv", "", "X Vec"},
    {"nearest_interp", "nearest_interp_v2", kResized, "Out", kResizing},
    {"pool2d", "", "X ints:ksize"},
    {"pool3d", "", "X", "Out", "kernel_size>ksize"},
    {"rnn", "", "Input PreState WeightList SequenceLength -", "Out DropoutState State Reserve"},
    {"row_conv", "", "X Filter"},
    {"spectral_norm", "", "Weight U V"},
    {"sync_batch_norm", "batch_norm", kNormalized, kStatistics, "data_format>data_layout"},
    {"temporal_shift"},
    {"trilinear_interp", "trilinear_interp_v2", kResized, "Out", kResizing},
    {"unfold", "", "X", "Y"},
    {"unpool", "", "X Indices ints:output_size", "Out", "padding>paddings"},
    {"unpool3d", "", "X Indices"},
    {"viterbi_decode", "", "Input Transition Length", "Scores Path"},

    // Losses.
    {"bce_loss", "", "X Label"},
    {"class_center_sample", "", "Label", "RemappedLabel SampledLocalClassCenter"},
    {"edit_distance", "", "Hyps Refs HypsLength RefsLength", "SequenceNum Out"},
    {"hsigmoid_loss", "hierarchical_sigmoid", "X Label W Bias PathTable PathCode",
     "Out PreOut W_Out"},
    {"huber_loss", "", "X Y", "Out Residual"},
    {"kldiv_loss", "", "X Target", "Loss"},
    {"label_smooth", "", "X PriorDist"},
    {"log_loss", "", "Predicted Labels", "Loss"},
    {"nll_loss", "", "X Label Weight", "Out Total_weight"},
    {"sigmoid_cross_entropy_with_logits", "", "X Label pos_weight"},
    {"warpctc", "", "Logits Label LogitsLength LabelLength", "Loss WarpCTCGrad"},
    {"warprnnt", "", "input label input_lengths label_lengths", "loss warprnntgrad"},

    // Detection.
    {"bipartite_match", "", "DistMat", "ColToRowMatchIndices ColToRowMatchDist"},
    {"box_coder", "", "PriorBox PriorBoxVar TargetBox", "OutputBox", "?variance"},
    {"collect_fpn_proposals", "", "MultiLevelRois MultiLevelScores MultiLevelRoIsNum",
     "FpnRois RoisNum", "post_nms_topn>post_nms_topN"},
    {"distribute_fpn_proposals", "", "FpnRois RoisNum",
     "MultiFpnRois MultiLevelRoIsNum RestoreIndex"},
    {"generate_proposals", "generate_proposals_v2", "Scores BboxDeltas ImShape Anchors Variances",
     "RpnRois RpnRoiProbs RpnRoisNum", "pre_nms_top_n>pre_nms_topN post_nms_top_n>post_nms_topN"},
    {"matrix_nms", "", "BBoxes Scores", "Out Index RoisNum"},
    {"multiclass_nms3", "", "BBoxes Scores RoisNum", "Out Index NmsRoisNum"},
    {"nms", "", "Boxes", "KeepBoxesIdxs", "threshold>iou_threshold"},
    {"prior_box", "", "Input Image", "Boxes Variances", "?max_sizes ?aspect_ratios"},
    {"psroi_pool", "", "X ROIs RoisNum"},
    {"roi_align", "", "X ROIs RoisNum"},
    {"roi_pool", "", "X ROIs RoisNum", "Out Argmax"},
    {"yolo_box", "", "X ImgSize", "Boxes Scores"},
    {"yolo_loss", "yolov3_loss", "X GTBox GTLabel GTScore", "Loss ObjectnessMask GTMatchMask"},

    // Quantisation.
    {"dequantize_abs_max", "", "X Scale"},
    {"dequantize_linear", "", kLinearlyQuantized, kLinearResults},
    {"fake_channel_wise_dequantize_max_abs", "", "X Scales"},
    {"fake_channel_wise_quantize_abs_max", "", "X", "Out OutScale"},
    {"fake_channel_wise_quantize_dequantize_abs_max", "", "X", "Out OutScale"},
    {"fake_dequantize_max_abs", "", "X Scale"},
    {"fake_quantize_abs_max", "", "X", "Out OutScale"},
    {"fake_quantize_dequantize_abs_max", "", "X", "Out OutScale"},
    {"fake_quantize_dequantize_moving_average_abs_max", "", kAveraged, kAverages},
    {"fake_quantize_moving_average_abs_max", "", kAveraged, kAverages},
    {"fake_quantize_range_abs_max", "", "X InScale Iter", "Out OutScale OutScales"},
    {"moving_average_abs_max_scale", "", "X InAccum InState", kAverages},
    {"quantize_linear", "", kLinearlyQuantized, kLinearResults},

    // What Paddle's own passes make.
    {"conv2d_transpose_bias", "", "Input Filter Bias ints:output_size", "Output"},
    {"fc", "", "Input W Bias"},
    {"fused_conv2d", "", "Input Filter Bias ResidualData", "Output"},
    {"fused_elementwise_add", "", "X Y"},
    {"fused_elementwise_div", "", "X Y"},
    {"fused_elementwise_mul", "", "X Y"},
    {"fused_elementwise_sub", "", "X Y"},
    {"fused_matmul", "", "X Y ResidualData", "Out",
     "fused_reshape_x>fused_reshape_X fused_transpose_x>fused_transpose_X "
     "fused_reshape_y>fused_reshape_Y fused_transpose_y>fused_transpose_Y "
     "fused_reshape_out>fused_reshape_Out fused_transpose_out>fused_transpose_Out "
     "-scale_in_eltwise"},
    {"fused_softplus"},
    {"fused_transpose"},

    // Control flow and tensor arrays.
    {"assert", "", "Cond Data", ""},
    {"array_length", "lod_array_length"},
    {"array_read", "read_from_array", "X I"},
    {"array_to_tensor", "tensor_array_to_tensor", "X", "Out OutIndex"},
    {"array_write", "write_to_array", "- X I"},
    {"slice_array", "slice",
     "Input ints:starts/StartsTensor/StartsTensorList ints:ends/EndsTensor/EndsTensorList"},
    {"slice_array_dense", "slice", "Input ints:starts/StartsTensor/StartsTensorList"},
});
// clang-format on

}  // namespace

const std::vector<Row>& AllRows() {
  static const std::vector<Row> kAll = [] {
    std::vector<Row> rows(kRows.begin(), kRows.end());
    for (const std::string_view name : kUnary) rows.push_back({name});
    for (const std::string_view name : kBinary) rows.push_back({.name = name, .operands = "X Y"});
    for (Row& row : rows) row.type = row.type.empty() ? row.name : row.type;
    return rows;
  }();
  return kAll;
}

std::optional<Row> FindRow(std::string_view name) {
  const auto found = std::ranges::find(AllRows(), name, &Row::name);
  return found != AllRows().end() ? std::optional(*found) : std::nullopt;
}

}  // namespace skiff::pir
