#include <algorithm>
#include <array>

#include "operators/common/strided_copy.h"
#include "operators/cpu/adjoint.h"
#include "operators/index/checks.h"
#include "operators/index/family.h"
#include "operators/index/gpu_bodies.h"

namespace skiff::ops {
namespace {

constexpr int64_t kNoPadding = -1;

struct LookupTable {
  int64_t padding_idx = kNoPadding;
  bool ids_are_columns = false;  // Their last axis has length 1, and is dropped.
};

void InferLookup(const LookupTable& attrs, InferContext& ctx) {
  const Operand& ids = ctx.In("Ids");
  const Operand& table = ctx.In("W");
  Shape shape = ids.shape;
  if (attrs.ids_are_columns) {
    Require(ids.rank() > 0 && ids.dim(-1).MayBe(1), "{} has the shape {}, expected it to end in 1",
            ids, ids.shape);
    shape.pop_back();
  }
  shape.push_back(table.dim(1));
  ctx.Output("Out", {table.dtype, shape, ids.lod});
}

// Emits the check of the ids.
Embedding PrepareIds(const LookupTable& attrs, Emitter& emit) {
  const Operand& ids = emit.In("Ids");
  const Operand& table = emit.In("W");
  CheckIndices(emit, ids, table.size(0),
               attrs.padding_idx == kNoPadding ? std::nullopt : std::optional(attrs.padding_idx));
  return {ids.numel(), table.size(0), table.size(1), attrs.padding_idx};
}

void EmitLookup(const LookupTable& attrs, Emitter& emit) {
  const Operand& ids = emit.In("Ids");
  const Operand& out = emit.Out("Out");
  const LookupBody body{PrepareIds(attrs, emit)};
  Visit(kIndices, ids.dtype, [&]<typename Id>() {
    emit.Map(kEmbeddingTypes, out.numel(), body, out, emit.In("W"), ids.As<Id>());
  });
}

bool EmitFastLookup(const LookupTable& attrs, Emitter& emit) {
  if (emit.In("W").dtype != DType::kFloat32) return false;
  const Embedding e = PrepareIds(attrs, emit);
  const auto look_up = [e](Threads& threads, const float* table, const auto* ids, float* out) {
    threads.ParallelFor(e.ids, e.width, [&](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; ++i) {
        if (ids[i] == e.padding_id) {
          std::fill_n(out + i * e.width, e.width, 0.0f);
        } else {
          std::copy_n(table + ids[i] * e.width, e.width, out + i * e.width);
        }
      }
    });
  };
  Visit(kIndices, emit.In("Ids").dtype, [&]<typename Id>() {
    emit.Host<float>(look_up, emit.In("W"), emit.In("Ids").As<Id>(), emit.Out("Out"));
  });
  return true;
}

void EmitLookupGrad(const LookupTable& attrs, Emitter& emit) {
  const Operand& ids = emit.In("Ids");
  const LookupGradBody body{PrepareIds(attrs, emit)};
  Visit(kIndices, ids.dtype, [&]<typename Id>() {
    emit.Map(kFloats, body.width, body, emit.Out("W@GRAD"), emit.In("Out@GRAD"), ids.As<Id>());
  });
}

// Each thread owns a range of the table's rows, and scans all ids for those in its range.
bool EmitFastLookupGrad(const LookupTable& attrs, Emitter& emit) {
  if (emit.In("W").dtype != DType::kFloat32) return false;
  const Embedding e = PrepareIds(attrs, emit);
  const int64_t parts = emit.workers();
  const auto add_up = [=](Threads& threads, const float* d_out, const auto* ids, float* d_table) {
    static constexpr std::array kOnce = {1.0f};
    const int64_t cost = (e.rows + e.ids) * e.width / parts / 4;
    threads.ParallelFor(parts, cost, [&](int64_t begin, int64_t end, int) {
      const int64_t first = e.rows * begin / parts;
      const int64_t last = e.rows * end / parts;
      std::fill(d_table + first * e.width, d_table + last * e.width, 0.0f);
      for (int64_t i = 0; i < e.ids; ++i) {
        if (ids[i] < first || ids[i] >= last || ids[i] == e.padding_id) continue;
        cpu::AddWeighted(d_out + i * e.width, kOnce, d_table + ids[i] * e.width, 0, e.width);
      }
    });
  };
  Visit(kIndices, emit.In("Ids").dtype, [&]<typename Id>() {
    emit.Host<float>(add_up, emit.In("Out@GRAD"), emit.In("Ids").As<Id>(), emit.Out("W@GRAD"));
  });
  return true;
}

void EmitGpuLookupGrad(const LookupTable& attrs, Emitter& emit) {
  const Operand& ids = emit.In("Ids");
  const Operand& d_table = emit.Out("W@GRAD");
  const Embedding e = PrepareIds(attrs, emit);
  const Typed<Link> links = emit.Scratch(DType::kUint8, {e.ids, sizeof(Link)}).As<Link>();
  EmitZeros(emit, d_table);
  emit.Map(kIndices, e.ids, LinkIdsBody{e}, ids, links);
  Visit(kIndices, ids.dtype, [&]<typename Id>() {
    emit.Map(kFloats, e.ids * e.width, SumChainsBody{e}, d_table, emit.In("Out@GRAD"), ids.As<Id>(),
             links);
  });
}

void DefineLookup(OpDefiner<LookupTable> op) {
  op.Types(kEmbeddingTypes)
      .In("W", {.rank = 2})
      .In("Ids", {.types = kIndices})
      .Out("Out")
      .Attr("padding_idx", &LookupTable::padding_idx, kNoPadding);
  // These choose a sparse gradient or a parameter server, which give the same numbers.
  for (const char* name :
       {"is_sparse", "is_distributed", "remote_prefetch", "table_names", "epmap", "height_sections",
        "slot", "trainer_id", "grad_inplace", "entry", "entry_config", "table_class"}) {
    op.Ignore(name);
  }
  op.Infer(InferLookup)
      .Kernel(EmitLookup)
      .Fast(EmitFastLookup)
      .Grad({.of = {"W"}, .reads = {"Ids"}, .shapes = {"W"}})
      .Types(kFloats)
      .Kernel(EmitLookupGrad)
      .Fast(EmitFastLookupGrad)
      .Gpu(Always<EmitGpuLookupGrad>)
      .Linear();
}

}  // namespace

void RegisterLookupTable(OpRegistry& ops) {
  DefineLookup(
      ops.Define<LookupTable>("lookup_table_v2",
                              "An embedding: row i of W for each i in Ids, or zeros where i is "
                              "padding_idx. A padding_idx of -1 means none."));
  DefineLookup(ops.Define<LookupTable>(
      "lookup_table", "As lookup_table_v2, but Ids ends in an axis of length 1, which is dropped.",
      {.ids_are_columns = true}));
}

}  // namespace skiff::ops
