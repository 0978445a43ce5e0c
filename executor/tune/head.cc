#include "executor/tune/head.h"

#include <algorithm>
#include <map>

#include "executor/train/class_scores.h"
#include "executor/train/op_kinds.h"
#include "framework/attr_or.h"
#include "skiff/layers.h"

namespace skiff::train {
namespace {

bool OnlyCopies(const OpDesc& op) { return IsIdentity(op) || IsReshape(op) || op.type == "cast"; }

// A weight that has an item for each class.
struct ClassWeight {
  std::string name;
  size_t axis;
};

struct Head {
  std::vector<ClassWeight> weights;
  std::vector<size_t> ops;  // from the output back to the product
};

class HeadFinder {
 public:
  HeadFinder(const Program& program, const Scope& weights)
      : block_(program.global_block()), weights_(weights) {}

  void Follow(std::string name, Head& head) const {
    for (size_t end = block_.ops.size(); const auto writer = WriterOf(block_, name, end);) {
      const OpDesc& op = block_.ops[end = *writer];
      head.ops.push_back(end);
      if (IsOneOf(op, {"conv2d", "fc", "matmul", "matmul_v2", "mul"})) return AddProduct(op, head);
      if (op.type == "elementwise_add") {
        AddBias(end, head);
      } else if (!OnlyCopies(op) && op.type.find("_interp") == std::string::npos &&
                 !IsOneOf(op, {"arg_max", "dropout", "log_softmax", "pool2d", "softmax",
                               "transpose2"})) {
        Refuse(op);
      }
      name = op.Input("X").front();
    }
    Fail(ErrorKind::kUnsupported,
         "the model cannot get other classes, since it has no last layer with weights");
  }

 private:
  [[noreturn]] static void Refuse(const OpDesc& op) {
    Fail(ErrorKind::kUnsupported,
         "the model cannot get other classes, since its output comes from {}, and not from one "
         "linear layer or convolution",
         op.type);
  }

  // Paddle 3 reshapes a convolution's bias to [1, -1, 1, 1] first.
  void AddBias(size_t position, Head& head) const {
    const OpDesc& op = block_.ops[position];
    std::string name = op.Input("Y").front();
    const std::optional<size_t> reshape = WriterOf(block_, name, position);
    if (reshape && OnlyCopies(block_.ops[*reshape])) {
      head.ops.push_back(*reshape);
      name = block_.ops[*reshape].Input("X").front();
    }
    const LoDTensor* bias = weights_.Find(name);
    if (bias == nullptr || bias->rank() == 0) Refuse(op);
    const Dims& dims = bias->dims();
    head.weights.push_back(
        {name, static_cast<size_t>(std::ranges::max_element(dims) - dims.begin())});
  }

  void AddProduct(const OpDesc& op, Head& head) const {
    const bool is_conv = op.type == "conv2d";
    const std::string& name = op.Input(is_conv ? "Filter" : op.type == "fc" ? "W" : "Y").front();
    if (weights_.Find(name) == nullptr || AttrOr(op, "groups", int64_t{1}) > 1) Refuse(op);
    const bool has_rows =
        is_conv || AttrOr(op, "trans_y", false) || AttrOr(op, "transpose_Y", false);
    head.weights.push_back({name, has_rows ? 0 : weights_.Get(name).dims().size() - 1});
    for (const std::string& bias : op.Input("Bias")) head.weights.push_back({bias, 0});
  }

  const BlockDesc& block_;
  const Scope& weights_;
};

// `sources` has the old index of each class, or -1. A new class starts as the mean of the old ones,
// so that it is neither favoured nor far behind.
LoDTensor Relabelled(const LoDTensor& weight, size_t axis, std::span<const int64_t> sources) {
  const LoDTensor wide = weight.Cast(DType::kFloat64);
  Dims dims = weight.dims();
  const int64_t classes = std::exchange(dims[axis], std::ssize(sources));
  const int64_t inner = Numel(Dims(dims.begin() + static_cast<int64_t>(axis) + 1, dims.end()));
  std::vector<double> values;
  for (std::span old = wide.data<double>(); !old.empty(); old = old.subspan(classes * inner)) {
    std::vector<double> mean(inner);
    for (int64_t i = 0; i < classes * inner; ++i)
      mean[i % inner] += old[i] / static_cast<double>(classes);
    for (const int64_t source : sources) {
      const std::span<const double> item =
          source < 0 ? std::span(mean) : old.subspan(source * inner, inner);
      values.insert(values.end(), item.begin(), item.end());
    }
  }
  return LoDTensor::From(dims, values).Cast(weight.dtype());
}

// Where several extents have the old number, that of the classes is the second of four, or the
// last.
void Renumber(Dims& dims, int64_t before, int64_t after) {
  const auto last = std::ranges::find(dims.rbegin(), dims.rend(), before);
  if (dims.size() == 4 && dims[1] == before) {
    dims[1] = after;
  } else if (last != dims.rend()) {
    *last = after;
  }
}

void Redeclare(BlockDesc& block, const Head& head, const Scope& weights, int64_t before,
               int64_t after) {
  std::vector<std::string> results;
  for (const size_t index : head.ops) {
    OpDesc& op = block.ops[index];
    if (op.type == "arg_max") {
      results.clear();  // What comes after it has no classes.
      continue;
    }
    for (const SlotDesc& slot : op.outputs)
      results.insert(results.end(), slot.vars.begin(), slot.vars.end());
    if (Dims shape = AttrOr<Dims>(op, "shape"); op.type == "reshape2" && !shape.empty()) {
      Renumber(shape, before, after);
      op.SetAttr("shape", std::vector<int32_t>(shape.begin(), shape.end()));
    }
  }
  for (VarDesc& var : block.vars) {
    if (const LoDTensor* weight = weights.Find(var.name)) {
      var.dims = weight->dims();
    } else if (std::ranges::count(results, var.name) > 0) {
      Renumber(var.dims, before, after);
    }
  }
}

}  // namespace

const OpDesc* SourceOf(const Program& program, const std::string& name) {
  const BlockDesc& block = program.global_block();
  std::optional<size_t> writer = WriterOf(block, name, block.ops.size());
  while (writer && OnlyCopies(block.ops[*writer]))
    writer = WriterOf(block, block.ops[*writer].Input("X").front(), *writer);
  return writer ? &block.ops[*writer] : nullptr;
}

Logits LogitsBehind(const Variable& output) {
  Builder& net = output.builder();
  const OpDesc* source = SourceOf(net.main(), output);
  const bool is_choice = source != nullptr && source->type == "arg_max";
  const Variable scores = is_choice ? net.Var(source->Input("X").front()) : output;
  const std::optional<TensorMeta>& meta = scores.meta();
  if (!meta || !IsFloat(meta->dtype))
    Fail(ErrorKind::kUnsupported,
         "the model's output \"{}\" does not come from scores of a known rank", output.name());
  ClassScores found = FindClassScores(net.main(), scores, meta->rank());
  if (is_choice) found.axis = (AttrOr<int64_t>(*source, "axis") + meta->rank()) % meta->rank();
  const Variable values = net.Var(found.name);
  return {found.logits ? values : layers::Log(values + 1e-30F), static_cast<int>(found.axis)};
}

std::vector<std::string> ReplaceHead(Program& program, Scope& weights,
                                     const std::vector<std::string>& before,
                                     const std::vector<std::string>& after) {
  std::map<std::string_view, int64_t> known;
  for (int64_t i = 0; i < std::ssize(before); ++i) known.emplace(before[i], i);
  std::vector<int64_t> sources(after.size());
  std::ranges::transform(after, sources.begin(), [&](const std::string& name) {
    return known.contains(name) ? known.at(name) : -1;
  });

  Head head;
  HeadFinder(program, weights).Follow(program.Outputs().front(), head);
  std::vector<std::string> names;
  for (const ClassWeight& weight : head.weights) {
    const LoDTensor& old = weights.Get(weight.name);
    if (old.dims().at(weight.axis) != std::ssize(before)) {
      Fail(ErrorKind::kUnsupported,
           "the model cannot get other classes, since its last layer's \"{}\" is {}, and it has {}",
           weight.name, old.meta(), before.size());
    }
    weights.Set(weight.name, Relabelled(old, weight.axis, sources));
    names.push_back(weight.name);
  }
  program.Edit([&](ProgramDesc& desc) {
    Redeclare(desc.blocks[0], head, weights, std::ssize(before), std::ssize(after));
  });
  return names;
}

}  // namespace skiff::train
