// What the C API's handles hold, and the checks of its arguments.

#pragma once

#include <pthread.h>

#include <chrono>
#include <cstring>
#include <span>
#include <stop_token>
#include <vector>

#include "framework/check.h"
#include "skiff/c_api.h"
#include "skiff/model.h"
#include "skiff/trainer.h"

// Each starts with the address of its type's name. Bindings pass handles as plain pointers, so that
// is all that tells one type from another.
// NOLINTBEGIN(readability-identifier-naming, modernize-avoid-c-arrays): C declares them

struct skiff_tensor {
  static constexpr char kName[] = "skiff_tensor";
  const char* tag = kName;
  skiff::LoDTensor tensor;
  std::vector<skiff::LoD::Level> lengths = tensor.lod().lengths();
};

struct skiff_options {
  static constexpr char kName[] = "skiff_options";
  const char* tag = kName;
  skiff::ModelOptions options{};
  std::vector<std::filesystem::path> op_libraries{};
};

struct skiff_request {
  static constexpr char kName[] = "skiff_request";
  const char* tag = kName;
  skiff::Feeds feeds{};
  skiff::Feeds into{};
  std::chrono::steady_clock::duration timeout{};
  std::stop_source stop{};
};

struct skiff_model {
  static constexpr char kName[] = "skiff_model";
  const char* tag = kName;
  skiff::Model model;
};

struct skiff_trainer {
  static constexpr char kName[] = "skiff_trainer";
  const char* tag = kName;
  skiff::Program program;
  skiff::Trainer trainer;
};

// NOLINTEND(readability-identifier-naming, modernize-avoid-c-arrays)

namespace skiff::c_api {

// These are for the toolkit too. Each library has its own copy of a type's name, so only this one
// can open or make the handles above.
#pragma GCC visibility push(default)

// Saves the current exception for `skiff_last_error`, and returns its status.
skiff_status RecordFailure() noexcept;

// Null gives the defaults.
ModelOptions OptionsOf(const skiff_options* options);
RunOptions RunOptionsOf(const skiff_request* request);
const LoDTensor& TensorOf(const skiff_tensor* tensor);
skiff_tensor* NewTensor(LoDTensor tensor);

#pragma GCC visibility pop

template <typename Function>
skiff_status Guarded(const Function& function) noexcept {
  int cancellation = 0;  // which unwinds like an exception that may not be caught
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
  skiff_status status = SKIFF_OK;
  try {
    function();
  } catch (...) {
    status = RecordFailure();
  }
  pthread_setcancelstate(cancellation, nullptr);
  return status;
}

template <typename T>
T* NotNull(T* pointer, const char* name) {
  Require(pointer != nullptr, "{} is NULL", name);
  return pointer;
}

template <typename T>
std::span<T> ListAt(T* items, size_t count, const char* name) {
  return {count > 0 ? NotNull(items, name) : items, count};
}

inline std::string_view BytesAt(const void* data, size_t size, const char* name) {
  return {ListAt(static_cast<const char*>(data), size, name).data(), size};
}

template <typename Handle>
bool IsHandle(const Handle* handle) {
  const char* tag = nullptr;
  if (handle != nullptr)
    std::memcpy(static_cast<void*>(&tag), static_cast<const void*>(handle), sizeof(tag));
  return tag == Handle::kName;
}

template <typename Handle>
Handle& Open(Handle* handle) {
  Require(handle != nullptr, "the {} is NULL", Handle::kName);
  if (!IsHandle(handle)) Fail(ErrorKind::kType, "the handle is not a {}", Handle::kName);
  return *handle;
}

// Stores a new handle from `make()` in `out`, or NULL.
template <typename Handle, typename Function>
skiff_status Create(Handle** out, const Function& make) {
  return Guarded([&] {
    *NotNull(out, "the place for the new handle") = nullptr;
    *out = new Handle(make());
  });
}

template <typename Handle>
void Destroy(Handle* handle) noexcept {
  if (IsHandle(handle)) delete handle;
}

}  // namespace skiff::c_api
