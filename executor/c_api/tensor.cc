#include <algorithm>

#include "executor/c_api/handles.h"
#include "skiff/dlpack.h"

namespace skiff::c_api {
namespace {

DType DTypeOf(skiff_dtype number) {
  const auto dtype = static_cast<DType>(number);
  if (static_cast<skiff_dtype>(dtype) != number || !DTypeSet(kTensorTypes).contains(dtype))
    Fail(ErrorKind::kType, "{} is not a skiff_dtype", number);
  return dtype;
}

Dims DimsOf(const int64_t* dims, size_t rank) {
  const std::span list = ListAt(dims, rank, "dims");
  return {list.begin(), list.end()};
}

}  // namespace

const LoDTensor& TensorOf(const skiff_tensor* tensor) { return Open(tensor).tensor; }

skiff_tensor* NewTensor(LoDTensor tensor) { return new skiff_tensor{.tensor = std::move(tensor)}; }

#pragma GCC visibility push(default)
extern "C" {

skiff_status skiff_tensor_create(skiff_dtype dtype, const int64_t* dims, size_t rank,
                                 skiff_tensor** tensor) {
  return Create(tensor, [&] {
    LoDTensor zeros(DTypeOf(dtype), DimsOf(dims, rank));
    std::ranges::fill(zeros.bytes(), std::byte{0});
    return skiff_tensor{.tensor = zeros};
  });
}

skiff_status skiff_tensor_borrow(skiff_dtype dtype, const int64_t* dims, size_t rank, void* data,
                                 skiff_tensor** tensor) {
  return Create(tensor, [&] {
    return skiff_tensor{.tensor = LoDTensor::Borrow(DTypeOf(dtype), DimsOf(dims, rank), data)};
  });
}

skiff_status skiff_tensor_from_dlpack(DLManagedTensor* managed, skiff_tensor** tensor) {
  return Create(tensor, [&] { return skiff_tensor{.tensor = FromDLPack(managed)}; });
}

skiff_status skiff_tensor_to_dlpack(const skiff_tensor* tensor, DLManagedTensor** managed) {
  return Guarded([&] {
    *NotNull(managed, "managed") = nullptr;
    *managed = ToDLPack(Open(tensor).tensor);
  });
}

skiff_status skiff_tensor_from_dlpack_versioned(DLManagedTensorVersioned* managed,
                                                skiff_tensor** tensor) {
  return Create(tensor, [&] { return skiff_tensor{.tensor = FromDLPackVersioned(managed)}; });
}

skiff_status skiff_tensor_to_dlpack_versioned(const skiff_tensor* tensor,
                                              DLManagedTensorVersioned** managed) {
  return Guarded([&] {
    *NotNull(managed, "managed") = nullptr;
    *managed = ToDLPackVersioned(Open(tensor).tensor);
  });
}

void skiff_tensor_destroy(skiff_tensor* tensor) { Destroy(tensor); }

skiff_status skiff_tensor_info(const skiff_tensor* tensor, skiff_info* info) {
  return Guarded([&] {
    const LoDTensor& held = Open(tensor).tensor;
    *NotNull(info, "info") = {"", static_cast<skiff_dtype>(held.dtype()), held.dims().size(),
                              held.dims().data(), tensor->lengths.size()};
  });
}

skiff_status skiff_tensor_data(const skiff_tensor* tensor, skiff_dtype dtype, void** data,
                               size_t* count) {
  return Guarded([&] {
    *NotNull(data, "data") = nullptr;
    const LoDTensor& held = Open(tensor).tensor;
    if (held.dtype() != DTypeOf(dtype))
      Fail(ErrorKind::kType, "the tensor holds {}, not {}", held.dtype(), DTypeOf(dtype));
    Require(held.on_host(), "the tensor is not on the host");
    *data = held.address();
    if (count != nullptr) *count = static_cast<size_t>(held.numel());
  });
}

skiff_status skiff_tensor_set_lod(skiff_tensor* tensor, const int64_t* const* lengths,
                                  const size_t* counts, size_t levels) {
  return Guarded([&] {
    skiff_tensor& handle = Open(tensor);
    std::vector<LoD::Level> all;
    for (const size_t count : ListAt(counts, levels, "counts")) {
      const std::span level = ListAt(NotNull(lengths, "lengths")[all.size()], count, "a level");
      all.emplace_back(level.begin(), level.end());
    }
    const LoDTensor grouped = handle.tensor.WithLoD(LoD::FromLengths(all));
    handle.tensor = grouped;  // A copy keeps the dims where `skiff_tensor_info` said they are.
    handle.lengths = std::move(all);
  });
}

skiff_status skiff_tensor_lod(const skiff_tensor* tensor, size_t level, const int64_t** lengths,
                              size_t* count) {
  return Guarded([&] {
    const std::vector<LoD::Level>& all = Open(tensor).lengths;
    Require(level < all.size(), "there is no level {} in a LoD of {}", level, all.size());
    *NotNull(lengths, "lengths") = all[level].data();
    *NotNull(count, "count") = all[level].size();
  });
}

}  // extern "C"
#pragma GCC visibility pop
}  // namespace skiff::c_api
