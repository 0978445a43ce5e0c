#include <algorithm>
#include <memory>
#include <utility>

#include "executor/c_api/handles.h"
#include "skiff/io.h"

namespace skiff::c_api {
namespace {

skiff_info InfoAt(const std::vector<VarDesc>& vars, size_t index) {
  Require(index < vars.size(), "the index is {}, but there are {}", index, vars.size());
  const VarDesc& var = vars[index];
  return {var.name.c_str(), static_cast<skiff_dtype>(var.dtype), var.dims.size(), var.dims.data(),
          static_cast<size_t>(std::max(var.lod_level, 0))};
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

skiff_status skiff_model_load(const char* path, const skiff_options* options, skiff_model** model) {
  return Create(model, [&] {
    return skiff_model{.model = Model::Load(NotNull(path, "path"), OptionsOf(options))};
  });
}

skiff_status skiff_model_load_from_memory(const void* program, size_t program_size,
                                          const void* weights, size_t weights_size,
                                          const skiff_options* options, skiff_model** model) {
  return Create(model, [&] {
    const Program parsed = ParseProgram(BytesAt(program, program_size, "program"));
    Scope scope = ParseWeights(parsed, BytesAt(weights, weights_size, "weights"));
    return skiff_model{.model = Model(parsed, std::move(scope), OptionsOf(options))};
  });
}

void skiff_model_destroy(skiff_model* model) { Destroy(model); }

skiff_status skiff_model_input_count(const skiff_model* model, size_t* count) {
  return Guarded([&] { *NotNull(count, "count") = Open(model).model.inputs().size(); });
}

skiff_status skiff_model_output_count(const skiff_model* model, size_t* count) {
  return Guarded([&] { *NotNull(count, "count") = Open(model).model.outputs().size(); });
}

skiff_status skiff_model_input(const skiff_model* model, size_t index, skiff_info* info) {
  return Guarded([&] { *NotNull(info, "info") = InfoAt(Open(model).model.inputs(), index); });
}

skiff_status skiff_model_output(const skiff_model* model, size_t index, skiff_info* info) {
  return Guarded([&] { *NotNull(info, "info") = InfoAt(Open(model).model.outputs(), index); });
}

skiff_status skiff_model_run(const skiff_model* model, const skiff_request* request,
                             skiff_tensor** outputs, size_t count) {
  return Guarded([&] {
    std::ranges::fill(ListAt(outputs, count, "outputs"), nullptr);
    const Model& opened = Open(model).model;
    Require(count == opened.outputs().size(), "count is {}, but the model has {} outputs", count,
            opened.outputs().size());
    const RunOptions options = RunOptionsOf(request);
    std::vector<std::unique_ptr<skiff_tensor>> results;
    for (LoDTensor& result : opened.Run(request->feeds, options))
      results.push_back(std::make_unique<skiff_tensor>(skiff_tensor{.tensor = std::move(result)}));
    for (size_t i = 0; i < count; ++i) outputs[i] = results[i].release();
  });
}

skiff_status skiff_model_release_memory(const skiff_model* model) {
  return Guarded([&] { Open(model).model.ReleaseMemory(); });
}

}  // extern "C"
#pragma GCC visibility pop
}  // namespace skiff::c_api
