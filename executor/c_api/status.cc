#include <exception>
#include <new>
#include <string>

#include "executor/c_api/handles.h"

namespace skiff::c_api {
namespace {

thread_local std::string last_message;
thread_local const char* last_error = "";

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
  }
  return SKIFF_ERROR_INTERNAL;
}

skiff_status Record(skiff_status status, const char* message) noexcept {
  try {
    last_error = last_message.assign(message).c_str();
  } catch (const std::bad_alloc&) {
    last_error = "out of memory for the message of an error";
  }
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

const char* skiff_last_error() { return skiff::c_api::last_error; }

const char* skiff_version() { return SKIFF_VERSION; }
