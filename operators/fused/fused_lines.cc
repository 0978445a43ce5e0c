#include "operators/fused/fused_lines.h"

#include <algorithm>
#include <array>
#include <utility>
#include <variant>

#include "framework/memory_meter.h"
#include "framework/schema.h"
#include "operators/common/arithmetic.h"
#include "operators/common/image.h"
#include "operators/cpu/copy.h"
#include "operators/cpu/elementwise.h"
#include "operators/elementwise/activation.h"
#include "operators/elementwise/binary.h"
#include "operators/fused/family.h"
#include "operators/image/interpolate.h"
#include "operators/tensor/concat.h"

namespace skiff::ops {
namespace {

using Member = FusedLines::Member;

// Applies the members' own rules in order, calls `visit(member, inputs, result)` for each, and
// returns the last result.
template <typename Visit>
Operand InferMembers(const FusedLines& tree, const OpContext& ctx, Visit visit) {
  auto leaf = ctx.InList("X").begin();
  std::vector<Operand> stack;
  for (const Member& member : tree.members) {
    Operands inputs;
    if (member.def == nullptr) {
      stack.push_back(*leaf++);
    } else {
      inputs.resize(member.def->inputs.size());
      const bool is_list = member.def->inputs[0].list;
      for (size_t i = 0; i < member.operands; ++i) {
        const size_t slot = is_list ? 0 : i;
        inputs[slot].push_back(std::move(stack[stack.size() - member.operands + i]));
        inputs[slot].back().slot = member.def->inputs[slot].name;
      }
      stack.resize(stack.size() - member.operands);
      stack.push_back(
          {InferOutputs(*member.def, member.attrs, inputs, ctx.paddle_version()).at(0).at(0)});
      stack.back().name = member.result;
      stack.back().present = true;
    }
    visit(member, inputs, stack.back());
  }
  return stack.back();
}

void InferFusedLines(const FusedLines& tree, InferContext& ctx) {
  const int64_t leaves = std::ranges::count(tree.members, nullptr, &Member::def);
  Require(leaves == std::ssize(ctx.InList("X")), "input X has {} variables, expected {}",
          ctx.InList("X").size(), leaves);
  ctx.Output("Out", InferMembers(tree, ctx, [](const auto&... /*unused*/) {}));
}

void FusedLinesRecipe(const FusedLines& tree, Recipe& r) {
  const std::vector<Term> leaves = r.InList("X");
  size_t used = 0;
  std::vector<Term> stack;
  for (const Member& member : tree.members) {
    if (member.def == nullptr) {
      Require(used < leaves.size(), "input X has too few variables");
      stack.push_back(leaves[used++]);
      continue;
    }
    std::vector<Recipe::Argument> operands;
    operands.reserve(member.operands);
    for (size_t i = 0; i < member.operands; ++i) {
      const SlotDef& slot = member.def->inputs[member.def->inputs[0].list ? 0 : i];
      operands.push_back({slot.name, stack[stack.size() - member.operands + i]});
    }
    stack.resize(stack.size() - member.operands);
    stack.push_back(r.Apply(member.def->type, operands, EncodeAttrs(*member.def, member.attrs)));
  }
  Require(!stack.empty(), "it has no tree");
  r.Output("Out", stack.back());
}

// A member whose extents are known. A leaf is the address of its elements.
struct Part {
  std::variant<Address, BinaryOp, Activation, Resampling<Picks>, Concat> work;
  Image image;
  std::vector<size_t> operands{};
  int64_t buffer = 0;  // where its line is kept, in a worker's scratch

  int64_t line_size() const { return image.width * image.channels; }
};

// One worker's pass over some lines of the output.
class LineMaker {
 public:
  LineMaker(std::span<const Part> parts, const Frame& frame, float* scratch)
      : parts_(parts), frame_(frame), scratch_(scratch) {
    held_.fill(-1);
  }

  void Make(const Part& part, int64_t n, int64_t y, float* to) {
    const Image& image = part.image;
    if (const auto* op = std::get_if<BinaryOp>(&part.work)) {
      Combine(*op, part, n, y, to);
    } else if (const auto* activation = std::get_if<Activation>(&part.work)) {
      cpu::Activate(*activation, Line(part.operands[0], n, y), to, part.line_size());
    } else if (const auto* picks = std::get_if<Resampling<Picks>>(&part.work)) {
      cpu::GatherRows(Line(part.operands[0], n, picks->lines.sources[y]), picks->columns.sources,
                      to, image.channels);
    } else {
      for (const size_t operand : part.operands) {
        const int64_t channels = parts_[operand].image.channels;
        if (channels == 0) continue;
        cpu::CopyRows(Line(operand, n, y), channels, to, image.channels, image.width, channels);
        to += channels;
      }
    }
  }

 private:
  // An extent of 1 broadcasts. Each part keeps its last line, which upsampling asks for again.
  const float* Line(size_t index, int64_t n, int64_t y) {
    const Part& part = parts_[index];
    n = std::min(n, part.image.batch - 1);
    y = std::min(y, part.image.height - 1);
    if (const auto* leaf = std::get_if<Address>(&part.work))
      return frame_.Pointer<float>(*leaf) + part.image.Offset(n, 0, y, 0);
    const auto* picks = std::get_if<Resampling<Picks>>(&part.work);
    const int64_t key = (picks != nullptr ? picks->lines.sources[y] : y) * part.image.batch + n;
    if (std::exchange(held_[index], key) != key) Make(part, n, y, scratch_ + part.buffer);
    return scratch_ + part.buffer;
  }

  void Combine(BinaryOp op, const Part& part, int64_t n, int64_t y, float* to) {
    // The line is one long row, unless an operand repeats along just one of its two axes.
    const bool is_flat = std::ranges::all_of(part.operands, [&](size_t operand) {
      return parts_[operand].line_size() == 1 || parts_[operand].line_size() == part.line_size();
    });
    const auto rows_of = [&](size_t operand) -> cpu::Rows {
      const Image& image = parts_[operand].image;
      return {Line(operand, n, y), image.width == 1 ? 0 : image.channels,
              (is_flat ? parts_[operand].line_size() : image.channels) == 1};
    };
    const int64_t rows = is_flat ? 1 : part.image.width;
    cpu::Combine(op, rows_of(part.operands[0]), rows_of(part.operands[1]), to, rows,
                 part.line_size() / rows);
  }

  std::span<const Part> parts_;
  const Frame& frame_;
  float* scratch_;
  std::array<int64_t, FusedLines::kMaxMembers> held_{};
};

std::vector<Part> PartsOf(const FusedLines& tree, const OpContext& ctx) {
  std::vector<Part> parts;
  std::vector<size_t> stack;
  InferMembers(tree, ctx, [&](const Member& member, const Operands& inputs, const Operand& result) {
    if (member.def != nullptr) MemoryMeter::RequireRoom(result);
    Part& part = parts.emplace_back(
        Part{result.address,
             {result.size(0), result.size(3), result.size(1), result.size(2), Layout::kNHWC},
             {stack.end() - static_cast<int64_t>(member.operands), stack.end()}});
    stack.resize(stack.size() - member.operands);
    stack.push_back(parts.size() - 1);
    if (const auto* binary = std::any_cast<Binary>(&member.attrs)) {
      part.work = binary->op;
    } else if (const std::optional<Activation> activation = AsActivation(member.attrs)) {
      part.work = *activation;
    } else if (IsNearest(member.attrs)) {
      part.work = NearestPicks(member.attrs, {*member.def, inputs, ctx.paddle_version()});
    } else if (member.def != nullptr) {
      part.work = Concat{};
    }
  });
  return parts;
}

// Computes the tree whose root is `parts[root]` into `to`.
void EmitTree(Emitter& emit, std::vector<Part> parts, size_t root, Address to) {
  constexpr int64_t kCacheLine = 16;
  int64_t floats = 0;
  for (std::vector<size_t> pending = parts[root].operands; !pending.empty();) {
    Part& part = parts[pending.back()];
    pending.pop_back();
    if (std::holds_alternative<Address>(part.work)) continue;
    part.buffer = floats;
    floats += DivideUp(part.line_size(), kCacheLine) * kCacheLine;
    pending.insert(pending.end(), part.operands.begin(), part.operands.end());
  }
  const int64_t lines = parts[root].image.batch * parts[root].image.height;
  const int64_t slots = std::min<int64_t>(emit.workers(), lines);
  const Address scratch = emit.Scratch(DType::kFloat32, {slots, floats}).address;
  emit.RawStep([=, parts = std::move(parts)](const Frame& frame) {
    const Part& top = parts[root];
    const auto make_lines = [&](int64_t begin, int64_t end, int worker) {
      const int64_t slot = slots == lines ? begin : worker;
      LineMaker maker(parts, frame, frame.Pointer<float>(scratch) + slot * floats);
      for (int64_t i = begin; i < end; ++i) {
        maker.Make(top, i / top.image.height, i % top.image.height,
                   frame.Pointer<float>(to) + i * top.line_size());
      }
    };
    frame.threads.ParallelFor(lines, DivideUp(top.line_size() + floats, 4), make_lines);
  });
}

// A member that is broadcast over the batch would be computed again for each image. So it is
// computed once beforehand, and becomes a leaf. Any other broadcast repeats the line just made.
void EmitBatchBroadcasts(Emitter& emit, std::vector<Part>& parts) {
  for (const Part& reader : parts) {
    for (const size_t index : reader.operands) {
      Part& part = parts[index];
      if (part.image.batch == reader.image.batch || std::holds_alternative<Address>(part.work) ||
          part.line_size() == 0)
        continue;
      const Address whole =
          emit.Scratch(DType::kFloat32, {part.image.height, part.line_size()}).address;
      EmitTree(emit, parts, index, whole);
      part.work = whole;
    }
  }
}

void EmitFusedLines(const FusedLines& tree, Emitter& emit) {
  const Operand& out = emit.Out("Out");
  std::vector<Part> parts = PartsOf(tree, emit);

  // A line of the output may replace that of a leaf which is read at no other line.
  const auto reads_other_lines = [&](const Part& part) {
    if (!std::holds_alternative<Resampling<Picks>>(part.work)) return false;
    const Image& source = parts[part.operands[0]].image;
    return source.height * source.width >= out.size(1) * out.size(2);
  };
  if (std::ranges::none_of(parts, reads_other_lines)) {
    for (const Operand& leaf : emit.InList("X")) {
      if (leaf.shape == out.shape) emit.AllowOverwrite(out, leaf);
    }
  }

  EmitBatchBroadcasts(emit, parts);
  EmitTree(emit, parts, parts.size() - 1, out.address);
}

}  // namespace

bool WorksByLines(const std::any& attrs) {
  if (const auto* binary = std::any_cast<Binary>(&attrs)) return binary->op <= BinaryOp::kDivide;
  if (const auto* concat = std::any_cast<Concat>(&attrs)) return concat->axis == 3;
  return IsNearest(attrs) || AsActivation(attrs).has_value();
}

void RegisterFusedLines(OpRegistry& ops, FusedLines tree) {
  const auto is_float32 = [](const FusedLines& /*tree*/, const TensorMeta& x) {
    return x.dtype == DType::kFloat32;
  };
  ops.Define<FusedLines>("fused_lines", "A tree of operators on images.", std::move(tree))
      .Types(kFloats)
      .In("X", {.rank = 4, .list = true})
      .Out("Out")
      .Infer(InferFusedLines)
      .Fused(FusedLinesRecipe)
      .Methods("X", {{"lines", Backend::kCpu, is_float32, Always<EmitFusedLines, FusedLines>, {}}});
}

}  // namespace skiff::ops
