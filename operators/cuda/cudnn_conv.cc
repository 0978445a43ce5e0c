// Convolutions and their gradients as cuDNN graphs.

#include <algorithm>
#include <array>
#include <mutex>
#include <optional>
#include <utility>

#include "operators/cuda/cudnn_backend.h"
#include "operators/cuda/libraries.h"

namespace skiff::cuda {
namespace {

using cudnn::Descriptor;
using Pass = LibraryConv::Pass;
using Extents = std::vector<int64_t>;

// The ids of a graph's tensors. Those from `kFirstVirtual` on have no memory.
enum TensorId : uint8_t { kA, kB, kOut, kBias, kResidual, kFirstVirtual };

// cuDNN names the same attributes differently in the forward pass and the two backward passes.
struct PassNames {
  cudnnBackendDescriptorType_t operation;
  Descriptor::Name conv, a, b, out, alpha, beta;
};

constexpr auto kPassNames = std::to_array<PassNames>({
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA},
});

class GraphBuilder {
 public:
  explicit GraphBuilder(const LibraryConv& conv)
      : conv_(conv),
        sum_type_(conv.dtype == DType::kFloat64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT) {}

  // The steps of the epilogue come in the order that cuDNN has compiled kernels for.
  std::vector<Descriptor> Operations() {
    const LibraryConv& c = conv_;
    const Extents x = {c.batch, c.inputs, c.height.input, c.width.input};
    const Extents w = {c.outputs, c.inputs / c.groups, c.height.window, c.width.window};
    const Extents y = {c.batch, c.outputs, c.height.output, c.width.output};
    const auto [a, b, out] = c.pass == Pass::kForward        ? std::array{x, w, y}
                             : c.pass == Pass::kBackwardData ? std::array{y, w, x}
                                                             : std::array{x, y, w};
    std::vector<std::pair<cudnnPointwiseMode_t, std::optional<Descriptor>>> steps;
    if (c.epilogue.residual) steps.emplace_back(CUDNN_POINTWISE_ADD, Tensor(kResidual, out));
    if (c.epilogue.bias) steps.emplace_back(CUDNN_POINTWISE_ADD, Tensor(kBias, {1, out[1], 1, 1}));
    if (c.epilogue.relu) steps.emplace_back(CUDNN_POINTWISE_RELU_FWD, std::nullopt);
    std::vector<Descriptor> results;
    results.reserve(steps.size() + 1);
    for (size_t i = 0; i < steps.size(); ++i)
      results.push_back(Tensor(kFirstVirtual + std::ssize(results), out));
    results.push_back(Tensor(kOut, out));

    std::vector<Descriptor> operations = {Convolve(Tensor(kA, a), Tensor(kB, b), results[0])};
    for (size_t i = 0; i < steps.size(); ++i)
      operations.push_back(Pointwise(steps[i].first, results[i], steps[i].second, results[i + 1]));
    return operations;
  }

 private:
  // The extents are in the order NCHW, whatever the layout.
  Descriptor Tensor(int64_t id, const Extents& extents) const {
    const int64_t channels = extents[1];
    const int64_t width = extents[3];
    const int64_t pixels = extents[2] * width;
    const Extents strides = conv_.channels_last
                                ? Extents{pixels * channels, 1, width * channels, channels}
                                : Extents{channels * pixels, pixels, width, 1};
    const bool is_virtual = id >= kFirstVirtual;
    const bool is_half = conv_.dtype == DType::kFloat16 && !is_virtual;
    return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
        .Set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, id)
        .Set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE,
             is_half ? CUDNN_DATA_HALF : sum_type_)
        .Set(CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, extents)
        .Set(CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, strides)
        .Set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, LibraryCall::kAlignment)
        .Set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, is_virtual)
        .Finalize();
  }

  Descriptor Windows() const {
    const auto both = [&](int LibraryConv::Axis::* field) {
      return Extents{conv_.height.*field, conv_.width.*field};
    };
    using Axis = LibraryConv::Axis;
    return Descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
        .Set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, sum_type_)
        .Set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION)
        .Set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, int64_t{2})
        .Set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, both(&Axis::pad))
        .Set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, both(&Axis::pad))
        .Set(CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, both(&Axis::dilation))
        .Set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, both(&Axis::stride))
        .Finalize();
  }

  Descriptor Convolve(const Descriptor& a, const Descriptor& b, const Descriptor& out) const {
    const PassNames& names = kPassNames.at(static_cast<size_t>(conv_.pass));
    Descriptor operation(names.operation);
    operation.Set(names.conv, Windows()).Set(names.a, a).Set(names.b, b).Set(names.out, out);
    // With a beta of 0, `out` is not read.
    if (sum_type_ == CUDNN_DATA_DOUBLE) {
      operation.Set(names.alpha, CUDNN_TYPE_DOUBLE, 1.0).Set(names.beta, CUDNN_TYPE_DOUBLE, 0.0);
    } else {
      operation.Set(names.alpha, CUDNN_TYPE_FLOAT, 1.0f).Set(names.beta, CUDNN_TYPE_FLOAT, 0.0f);
    }
    return operation.Finalize();
  }

  Descriptor Pointwise(cudnnPointwiseMode_t mode, const Descriptor& x,
                       const std::optional<Descriptor>& other, const Descriptor& out) const {
    Descriptor function(CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
    function.Set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
        .Set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, sum_type_);
    Descriptor operation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
    operation.Set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function.Finalize())
        .Set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, x)
        .Set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, out);
    if (other) operation.Set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, *other);
    return operation.Finalize();
  }

  const LibraryConv& conv_;
  cudnnDataType_t sum_type_;
};

// Rejects engines that add with atomics, that round much worse than a direct sum, or that are
// compiled for each new shape, which takes as long as hundreds of runs.
bool IsSuitable(const Descriptor& config, const LibraryConv& conv) {
  const Descriptor engine =
      config.GetParts(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
  const auto behaviour = engine.Get<cudnnBackendBehaviorNote_t>(
      CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE, CUDNN_BEHAVIOR_NOTE_TYPE_COUNT);
  const auto numerics = engine.Get<cudnnBackendNumericalNote_t>(
      CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
  const auto is_allowed = [&](cudnnBackendNumericalNote_t note) {
    switch (note) {
      case CUDNN_NUMERICAL_NOTE_TENSOR_CORE:
        return conv.dtype != DType::kFloat32 || conv.allow_tf32;
      case CUDNN_NUMERICAL_NOTE_WINOGRAD:
      case CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_4x4: return conv.dtype == DType::kFloat32;
      default: return note == CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP;
    }
  };
  return std::ranges::count(behaviour, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) == 0 &&
         std::ranges::all_of(numerics, is_allowed);
}

class CudnnCall final : public LibraryCall {
 public:
  explicit CudnnCall(Descriptor plan)
      : plan_(std::move(plan)),
        workspace_bytes_(
            plan_.Get<int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1)
                .at(0)) {}

  int64_t workspace_bytes() const override { return workspace_bytes_; }

  void Start(Stream& stream, const LibraryOperands& at) const override {
    std::vector<int64_t> ids;
    std::vector<const void*> pointers;
    const std::array<const void*, kFirstVirtual> by_id = {at.a, at.b, at.out, at.bias, at.residual};
    for (size_t id = 0; id < by_id.size(); ++id) {
      if (by_id[id] == nullptr) continue;
      ids.push_back(static_cast<int64_t>(id));
      pointers.push_back(by_id[id]);
    }
    Descriptor addresses(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    addresses.Set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, ids)
        .Set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, pointers)
        .Set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, at.workspace)
        .Finalize();
    const std::scoped_lock lock(mutex_);
    plan_.Execute(static_cast<CudaStream&>(stream), addresses);
  }

 private:
  Descriptor plan_;
  int64_t workspace_bytes_;
  mutable std::mutex mutex_;  // cuDNN does not promise that threads may share a plan.
};

// The best engines for float32 in NHWC transpose both images into their workspace.
int64_t MaxWorkspaceBytes(const LibraryConv& c) {
  const int64_t input = int64_t{c.inputs} * c.height.input * c.width.input;
  const int64_t output = int64_t{c.outputs} * c.height.output * c.width.output;
  return LibraryCall::kMaxWorkspaceBytes + c.batch * (input + output) * SizeOf(c.dtype);
}

// The first suitable engine in the order of one of cuDNN's heuristics. Timing the engines would
// make the choice, and so the last bits of the results, differ from one process to the next.
std::shared_ptr<const LibraryCall> FirstSuitable(const Descriptor& graph,
                                                 cudnnBackendHeurMode_t mode, void* handle,
                                                 const LibraryConv& conv) {
  constexpr size_t kMaxCandidates = 64;
  Descriptor heuristic(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  heuristic.Set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
      .Set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
  if (!heuristic.TryFinalize()) return nullptr;
  for (const Descriptor& config : heuristic.GetParts(
           CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, kMaxCandidates)) {
    if (!IsSuitable(config, conv)) continue;
    Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"  // Early releases of cuDNN 9 need it.
    plan.Set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle);
#pragma GCC diagnostic pop
    if (!plan.Set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, config).TryFinalize()) continue;
    auto call = std::make_shared<CudnnCall>(std::move(plan));
    if (call->workspace_bytes() <= MaxWorkspaceBytes(conv)) return call;
  }
  return nullptr;
}

}  // namespace

const SharedLibrary* CudnnLibrary() { return &cudnn::Library(); }

std::shared_ptr<const LibraryCall> PrepareCall(const LibraryConv& conv) {
  if (!cudnn::Library().Usable()) return nullptr;
  const std::shared_ptr<void> handle = cudnn::BorrowHandle();
  Descriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  graph.Set(CUDNN_ATTR_OPERATIONGRAPH_OPS, GraphBuilder(conv).Operations())
      .Set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle.get());
  std::shared_ptr<const LibraryCall> call;
  if (graph.TryFinalize()) {
    call = FirstSuitable(graph, CUDNN_HEUR_MODE_A, handle.get(), conv);
    // The fallback engines are slower than a good engine followed by a separate epilogue kernel.
    if (call != nullptr || conv.epilogue != LibraryEpilogue{}) return call;
    call = FirstSuitable(graph, CUDNN_HEUR_MODE_FALLBACK, handle.get(), conv);
  }
  if (call == nullptr && conv.epilogue == LibraryEpilogue{}) {
    Log(Severity::kWarning,
        Format("cuDNN has no suitable engine for {} to {} channels of {} × {}, so a slow kernel "
               "stands in",
               conv.inputs, conv.outputs, conv.height.input, conv.width.input));
  }
  return call;
}

}  // namespace skiff::cuda
