#include "skiff/layers.h"

#include <utility>

#include "framework/check.h"
#include "operators/layers/append.h"

namespace skiff::layers {
namespace {

template <typename Options>
Variable Region(const char* type, const Variable& x, const Variable& rois, const char* counts_slot,
                const Options& options, Attrs attrs = {}) {
  attrs.insert(attrs.end(), {{"spatial_scale", options.spatial_scale},
                             {"pooled_height", options.pooled_height},
                             {"pooled_width", options.pooled_width}});
  return Append(x.builder(), type, {{"X", x}, {"ROIs", rois}, {counts_slot, options.counts}},
                std::move(attrs));
}

Variable Convolution(const char* type, const Variable& x, const Variable& filter,
                     const ConvOptions& options) {
  return Append(x.builder(), type, {{"Input", x}, {"Filter", filter}},
                {{"strides", options.strides},
                 {"paddings", options.paddings},
                 {"dilations", options.dilations},
                 {"groups", options.groups},
                 {"data_format", options.data_format}});
}

}  // namespace

Variable PrRoiPool(const Variable& x, const Variable& rois, const RoiOptions& options) {
  return Region("prroi_pool", x, rois, "BatchRoINums", options);
}

Variable RoiAlign(const Variable& x, const Variable& rois, const RoiAlignOptions& options) {
  return Region("roi_align", x, rois, "RoisNum", options,
                {{"sampling_ratio", options.sampling_ratio}, {"aligned", options.aligned}});
}

Variable RoiPool(const Variable& x, const Variable& rois, const RoiOptions& options) {
  return Region("roi_pool", x, rois, "RoisNum", options);
}

Variable PsRoiPool(const Variable& x, const Variable& rois, int output_channels,
                   const RoiOptions& options) {
  return Region("psroi_pool", x, rois, "RoisNum", options, {{"output_channels", output_channels}});
}

Variable Reorg(const Variable& x, int stride) {
  return Unary("reorg", x, {{"stride", int64_t{stride}}});
}

Variable SpaceToDepth(const Variable& x, int blocksize) {
  return Unary("space_to_depth", x, {{"blocksize", int64_t{blocksize}}});
}

Variable PixelShuffle(const Variable& x, int upscale_factor, const std::string& data_format) {
  return Unary("pixel_shuffle", x,
               {{"upscale_factor", upscale_factor}, {"data_format", data_format}});
}

Variable PixelUnshuffle(const Variable& x, int downscale_factor, const std::string& data_format) {
  return Unary("pixel_unshuffle", x,
               {{"downscale_factor", downscale_factor}, {"data_format", data_format}});
}

Variable Repeat(const Variable& x, const Ints& repeats, std::optional<int> axis) {
  Attrs attrs = {{"repeats", repeats}};
  if (axis) attrs.push_back({"axis", *axis});
  return Unary("repeat", x, std::move(attrs));
}

Variable RepeatInterleave(const Variable& x, int repeats, int dim) {
  return Unary("repeat_interleave", x, {{"Repeats", repeats}, {"dim", dim}});
}

Variable RepeatInterleave(const Variable& x, const Variable& repeats, int dim) {
  return Append(x.builder(), "repeat_interleave", {{"X", x}, {"RepeatsTensor", repeats}},
                {{"dim", dim}});
}

Variable AffineGrid(const Variable& theta, const Ints& output_shape, bool align_corners) {
  return Append(theta.builder(), "affine_grid", {{"Theta", theta}},
                {{"output_shape", output_shape}, {"align_corners", align_corners}});
}

Variable AffineGrid(const Variable& theta, const Variable& output_shape, bool align_corners) {
  return Append(theta.builder(), "affine_grid", {{"Theta", theta}, {"OutputShape", output_shape}},
                {{"align_corners", align_corners}});
}

Variable SpatialTransformerGrid(const Variable& theta, int height, int width) {
  return Append(theta.builder(), "spatial_transformer_grid", {{"Theta", theta}},
                {{"output_shape", Ints{height, width}}});
}

Variable GridSampler(const Variable& x, const Variable& grid, const GridSamplerOptions& options) {
  return Append(x.builder(), "grid_sampler", {{"X", x}, {"Grid", grid}},
                {{"mode", options.mode},
                 {"padding_mode", options.padding_mode},
                 {"align_corners", options.align_corners}});
}

Variable ResizeNearest(const Variable& x, float scale) {
  return Unary("nearest_interp_v2", x,
               {{"scale", std::vector{scale, scale}},
                {"interp_method", "nearest"},
                {"align_corners", false}});
}

Variable Conv2d(const Variable& x, const Variable& filter, const ConvOptions& options) {
  return Convolution("conv2d", x, filter, options);
}

Variable Conv2dTranspose(const Variable& x, const Variable& filter, const ConvOptions& options) {
  return Convolution("conv2d_transpose", x, filter, options);
}

Variable Pool2d(const Variable& x, const PoolOptions& options) {
  return Unary("pool2d", x,
               {{"pooling_type", options.pooling_type},
                {"ksize", options.ksize},
                {"strides", options.strides},
                {"paddings", options.paddings},
                {"global_pooling", options.global_pooling},
                {"adaptive", options.adaptive},
                {"exclusive", options.exclusive},
                {"ceil_mode", options.ceil_mode},
                {"data_format", options.data_format}});
}

Variable BatchNorm(const Variable& x, const BatchNormOptions& options) {
  return Append(x.builder(), "batch_norm",
                {{"X", x},
                 {"Scale", options.scale},
                 {"Bias", options.bias},
                 {"Mean", options.mean},
                 {"Variance", options.variance}},
                {{"is_test", options.is_test},
                 {"epsilon", options.epsilon},
                 {"momentum", options.momentum},
                 {"data_layout", options.data_layout}},
                {{"MeanOut", {options.mean}}, {"VarianceOut", {options.variance}}});
}

Variable LayerNorm(const Variable& x, const LayerNormOptions& options) {
  return Append(x.builder(), "layer_norm",
                {{"X", x}, {"Scale", options.scale}, {"Bias", options.bias}},
                {{"begin_norm_axis", options.begin_norm_axis}, {"epsilon", options.epsilon}});
}

Variable Softmax(const Variable& x, int axis) { return Unary("softmax", x, {{"axis", axis}}); }

Variable Relu(const Variable& x) { return Unary("relu", x); }

Variable Relu6(const Variable& x) { return Unary("relu6", x); }

Variable Sigmoid(const Variable& x) { return Unary("sigmoid", x); }

Variable HardSigmoid(const Variable& x, float slope, float offset) {
  return Unary("hard_sigmoid", x, {{"slope", slope}, {"offset", offset}});
}

Variable Swish(const Variable& x) { return Unary("swish", x); }

Variable HardSwish(const Variable& x) { return Unary("hard_swish", x); }

Variable Dropout(const Variable& x, float probability, bool is_test) {
  return Unary("dropout", x,
               {{"dropout_prob", probability},
                {"is_test", is_test},
                {"dropout_implementation", "upscale_in_train"}});
}

Variable Reshape(const Variable& x, const Ints& shape) {
  return Unary("reshape2", x, {{"shape", shape}});
}

Variable Reshape(const Variable& x, const Variable& shape) {
  return Append(x.builder(), "reshape2", {{"X", x}, {"Shape", shape}}, {{"shape", Ints{}}});
}

Variable Flatten(const Variable& x, int start_axis, int stop_axis) {
  return Unary("flatten_contiguous_range", x,
               {{"start_axis", start_axis}, {"stop_axis", stop_axis}});
}

Variable Squeeze(const Variable& x, const Ints& axes) {
  return Unary("squeeze2", x, {{"axes", axes}});
}

Variable Unsqueeze(const Variable& x, const Ints& axes) {
  return Unary("unsqueeze2", x, {{"axes", axes}});
}

Variable Transpose(const Variable& x, const Ints& order) {
  return Unary("transpose2", x, {{"axis", order}});
}

Variable Slice(const Variable& x, const Ints& axes, const Ints& starts, const Ints& ends) {
  return Append(x.builder(), "slice", {{"Input", x}},
                {{"axes", axes}, {"starts", starts}, {"ends", ends}});
}

Variable Concat(const std::vector<Variable>& parts, int axis) {
  Require(!parts.empty(), "concat: expected at least one part");
  Inputs inputs;
  for (const Variable& part : parts) inputs.emplace_back("X", part);
  return Append(parts.front().builder(), "concat", inputs, {{"axis", axis}});
}

Variable ShapeOf(const Variable& x) { return Append(x.builder(), "shape", {{"Input", x}}, {}); }

Variable Cast(const Variable& x, DType dtype) {
  return Unary(
      "cast", x,
      {{"in_dtype", static_cast<int32_t>(TypeOf(x))}, {"out_dtype", static_cast<int32_t>(dtype)}});
}

Variable LookupTable(const Variable& ids, const Variable& table) {
  return Append(ids.builder(), "lookup_table_v2", {{"Ids", ids}, {"W", table}}, {});
}

Variable FillLike(const Variable& x, float value) {
  return Unary("fill_any_like", x, {{"value", value}});
}

Variable FillConstant(Builder& builder, const Dims& dims, float value, DType dtype) {
  return Append(builder, "fill_constant", {},
                {{"shape", dims}, {"value", value}, {"dtype", static_cast<int32_t>(dtype)}});
}

void Assign(const Variable& x, const Variable& target) {
  Append(target.builder(), "assign", {{"X", x}}, {}, {{"Out", {target}}});
}

}  // namespace skiff::layers
