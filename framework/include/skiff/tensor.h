#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "skiff/dtype.h"
#include "skiff/lod.h"
#include "skiff/place.h"
#include "skiff/shape.h"

#pragma GCC visibility push(default)
namespace skiff {

class Device;

// The type, shape and LoD of a tensor, without its data. Extents and LoD offsets may be unknown.
struct TensorMeta {
  DType dtype = DType::kFloat32;
  Shape shape{};
  LoD lod{};

  int rank() const { return static_cast<int>(shape.size()); }

  friend bool operator==(const TensorMeta&, const TensorMeta&) = default;
};

// "float32[?, 3]".
std::string ToString(const TensorMeta& meta);

// A dense row-major array, with an optional LoD over its first axis. It is in host memory, unless
// it comes from skiff/placement.h or from a run on a GPU.
//
// Copies share their elements, as shared pointers do; `Clone` makes an independent one. Any number
// of threads may read a tensor that none writes.
class LoDTensor {
 public:
  // An empty tensor, float32[0].
  LoDTensor() = default;
  // Allocates, and leaves the elements unset.
  LoDTensor(DType dtype, Dims dims);

  // Copies `values`, which must hold exactly the elements of `dims`.
  template <typename T>
  static LoDTensor From(Dims dims, const std::vector<T>& values) {
    LoDTensor tensor(DTypeOf<T>(), std::move(dims));
    tensor.RequireNumel(values.size());
    std::copy(values.begin(), values.end(), tensor.data<T>().begin());
    return tensor;
  }

  // Uses the caller's memory, which must be aligned for `dtype` and outlive the tensor's copies.
  // They keep `owner` alive.
  static LoDTensor Borrow(DType dtype, Dims dims, void* data,
                          const std::shared_ptr<void>& owner = nullptr);

  DType dtype() const { return dtype_; }
  const Dims& dims() const { return dims_; }
  int rank() const { return static_cast<int>(dims_.size()); }
  int64_t numel() const { return numel_; }
  const LoD& lod() const { return lod_; }
  TensorMeta meta() const { return {dtype_, ToShape(dims_), lod_}; }

  Place place() const;
  bool on_host() const { return device_ == nullptr; }
  // The address of the elements, on the host or on a GPU.
  void* address() const { return storage_.get(); }
  int64_t size_bytes() const { return numel_ * SizeOf(dtype_); }

  // The elements. These throw unless they are on the host, and unless T is the element type.
  template <typename T>
  std::span<T> data() {
    RequireType(DTypeOf<T>());
    return {static_cast<T*>(storage_.get()), static_cast<size_t>(numel_)};
  }
  template <typename T>
  std::span<const T> data() const {
    RequireType(DTypeOf<T>());
    return {static_cast<const T*>(storage_.get()), static_cast<size_t>(numel_)};
  }
  std::span<std::byte> bytes();
  std::span<const std::byte> bytes() const;

  // These share the elements. A LoD must cover the rows exactly.
  LoDTensor WithLoD(LoD lod) const;
  LoDTensor WithLengths(const LoD::Level& rows_per_sequence) const;
  LoDTensor Reshaped(Dims dims) const;  // drops the LoD

  // Copies the elements to the host, or shares them if they are there already.
  LoDTensor ToHost() const;

  // These copy the elements, and keep the LoD. A clone has the same place, and a cast is on the
  // host. Conversion to an integer type saturates.
  LoDTensor Clone() const;
  LoDTensor Cast(DType dtype) const;

 private:
  friend class Device;

  void RequireHost() const;
  void RequireType(DType dtype) const;
  void RequireNumel(size_t count) const;

  DType dtype_ = DType::kFloat32;
  Dims dims_{0};
  int64_t numel_ = 0;
  LoD lod_;
  std::shared_ptr<void> storage_;
  Device* device_ = nullptr;
};

}  // namespace skiff
#pragma GCC visibility pop
