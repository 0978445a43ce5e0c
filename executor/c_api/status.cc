#include <array>
#include <cstdio>
#include <exception>
#include <new>

#include "executor/c_api/handles.h"

namespace skiff::c_api {
namespace {

// It has no destructor, so a host may call in from its own, and it cannot fail to allocate.
thread_local std::array<char, 4096> last_error{};

skiff_status StatusOf(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::kType: return SKIFF_ERROR_TYPE;
    case ErrorKind::kValue: return SKIFF_ERROR_VALUE;
    case ErrorKind::kNotFound: return SKIFF_ERROR_NOT_FOUND;
    case ErrorKind::kUnsupported: return SKIFF_ERROR_UNSUPPORTED;
    case ErrorKind::kFormat: return SKIFF_ERROR_FORMAT;
    case ErrorKind::kIo: return SKIFF_ERROR_IO;
    case ErrorKind::kMemory: return SKIFF_ERROR_MEMORY;
    case ErrorKind::kDevice: return SKIFF_ERROR_DEVICE;
    case ErrorKind::kCancelled: return SKIFF_ERROR_CANCELLED;
    case ErrorKind::kDeadline: return SKIFF_ERROR_TIMEOUT;
  }
  return SKIFF_ERROR_INTERNAL;
}

skiff_status Record(skiff_status status, const char* message) noexcept {
  std::snprintf(last_error.data(), last_error.size(), "%s", message);
  return status;
}

}  // namespace

skiff_status RecordFailure() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return Record(StatusOf(error.kind()), error.what());
  } catch (const std::bad_alloc&) {
    return Record(SKIFF_ERROR_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return Record(SKIFF_ERROR_INTERNAL, error.what());
  } catch (...) {
    return Record(SKIFF_ERROR_INTERNAL, "an unknown exception");
  }
}

}  // namespace skiff::c_api

const char* skiff_last_error() { return skiff::c_api::last_error.data(); }

const char* skiff_version() { return SKIFF_VERSION; }
