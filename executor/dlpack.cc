#include "skiff/dlpack.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "executor/dlpack_versioned.h"
#include "framework/check.h"
#include "operators/common/walk.h"
#include "skiff/placement.h"

namespace skiff {
namespace {

constexpr uint8_t kDlBool = 6;  // which DLPack names from version 0.8 on

constexpr uint32_t kDlMajorVersion = 1;
constexpr uint64_t kDlReadOnly = 1;  // among the flags

uint8_t CodeOf(const DTypeInfo& info) {
  switch (info.kind) {
    case DTypeInfo::Kind::kBool: return kDlBool;
    case DTypeInfo::Kind::kSigned: return kDLInt;
    case DTypeInfo::Kind::kUnsigned: return kDLUInt;
    case DTypeInfo::Kind::kBFloat: return kDLBfloat;
    default: return kDLFloat;
  }
}

DType DTypeFrom(DLDataType type) {
  for (const DTypeInfo& info : AllDTypes()) {
    if (type.code == CodeOf(info) && type.bits == 8 * info.size && type.lanes == 1)
      return info.dtype;
  }
  Fail(ErrorKind::kType, "skiff has no type for DLPack's code {} with {} bits and {} lanes",
       type.code, type.bits, type.lanes);
}

Place PlaceFrom(DLDevice device) {
  if (device.device_type == kDLCPU || device.device_type == kDLCUDAHost) return CPUPlace{};
  if (device.device_type == kDLCUDA) return CUDAPlace{device.device_id};
  Fail(ErrorKind::kUnsupported, "skiff has no place for DLPack's device type {}",
       static_cast<int>(device.device_type));
}

void RequireRowMajor(const Dims& dims, const int64_t* strides) {
  if (strides == nullptr || Numel(dims) <= 0) return;
  int64_t expected = 1;
  for (size_t i = dims.size(); i-- > 0; expected *= dims[i]) {
    Require(dims[i] == 1 || strides[i] == expected,
            "the tensor of shape {} has the strides {}; make it contiguous first", dims,
            Dims(strides, strides + dims.size()));
  }
}

// `Managed` is either of DLPack's two structures.
template <typename Managed>
LoDTensor TakeOver(Managed* managed, bool copies) {
  const DLTensor& source = managed->dl_tensor;
  Require(source.ndim == 0 || (source.ndim > 0 && source.shape != nullptr),
          "the DLPack tensor has {} axes and no shape for them", source.ndim);
  const Dims dims(source.shape, source.shape + source.ndim);
  void* data =
      source.data != nullptr ? static_cast<std::byte*>(source.data) + source.byte_offset : nullptr;

  // The deleter is enabled last, when nothing can throw any more.
  const auto release = [](Managed* taken) {
    if (taken->deleter != nullptr) taken->deleter(taken);
  };
  const auto owner = std::make_shared<std::unique_ptr<Managed, decltype(release)>>();
  LoDTensor tensor = BorrowAt(PlaceFrom(source.device), DTypeFrom(source.dtype), dims, data, owner);
  RequireRowMajor(dims, source.strides);
  if (copies) tensor = tensor.Clone();
  owner->reset(managed);
  return tensor;
}

template <typename Managed>
Managed* HandOver(const LoDTensor& tensor) {
  struct Exported {
    LoDTensor tensor;
    Dims dims, strides;
    Managed managed{};  // NOLINT(bugprone-invalid-enum-default-initialization): set below
  };
  const Place place = tensor.place();
  const auto* gpu = std::get_if<CUDAPlace>(&place);
  const uint8_t code = CodeOf(InfoOf(tensor.dtype()));
  auto* exported = new Exported{tensor, tensor.dims(), ops::RowMajorStrides(tensor.dims())};
  Managed& managed = exported->managed;
  managed.dl_tensor = {
      .data = tensor.address(),
      .device = gpu != nullptr ? DLDevice{kDLCUDA, gpu->device} : DLDevice{kDLCPU, 0},
      .ndim = tensor.rank(),
      .dtype = {code, static_cast<uint8_t>(8 * SizeOf(tensor.dtype())), 1},
      .shape = exported->dims.data(),
      .strides = exported->strides.data(),
      .byte_offset = 0};
  managed.manager_ctx = exported;
  managed.deleter = [](Managed* self) { delete static_cast<Exported*>(self->manager_ctx); };
  return &managed;
}

}  // namespace

LoDTensor FromDLPack(DLManagedTensor* managed) {
  Require(managed != nullptr, "the DLPack tensor is null");
  return TakeOver(managed, /*copies=*/false);
}

DLManagedTensor* ToDLPack(const LoDTensor& tensor) { return HandOver<DLManagedTensor>(tensor); }

LoDTensor FromDLPackVersioned(DLManagedTensorVersioned* managed) {
  Require(managed != nullptr, "the DLPack tensor is null");
  if (managed->version.major != kDlMajorVersion) {
    Fail(ErrorKind::kUnsupported,
         "the tensor is of DLPack's version {}, and skiff reads version {}", managed->version.major,
         kDlMajorVersion);
  }
  return TakeOver(managed, /*copies=*/(managed->flags & kDlReadOnly) != 0);
}

DLManagedTensorVersioned* ToDLPackVersioned(const LoDTensor& tensor) {
  auto* managed = HandOver<DLManagedTensorVersioned>(tensor);
  managed->version = {kDlMajorVersion, 0};
  return managed;
}

}  // namespace skiff
