// Raises the library's errors as the classes of skiff/errors.py.

#include <cstring>

#include "python/src/bindings.h"

namespace skiff::python {
namespace {

const char* ClassOf(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::kType: return "InvalidTypeError";
    case ErrorKind::kValue: return "InvalidValueError";
    case ErrorKind::kNotFound: return "NotFoundError";
    case ErrorKind::kUnsupported: return "UnsupportedError";
    case ErrorKind::kFormat: return "FormatError";
    case ErrorKind::kIo: return "FileError";
    case ErrorKind::kMemory: return "MemoryLimitError";
    case ErrorKind::kDevice: return "DeviceError";
    case ErrorKind::kDeadline: return "DeadlineError";
    default: return "Error";
  }
}

void Translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    SetError(ClassOf(error.kind()), error);
  }
}

}  // namespace

void SetError(const char* class_name, const Error& error) {
  const nb::object type = nb::module_::import_("skiff.errors").attr(class_name);
  // The message may quote the bytes of a damaged file.
  const nb::bytes bytes(error.what(), std::strlen(error.what()));
  const nb::object message = bytes.attr("decode")("utf-8", "backslashreplace");
  // Each option that a message names is an argument in Python.
  const nb::object reworded = nb::module_::import_("re").attr("sub")(
      R"(\b(?:(?:FineTune|Objective|Ocr|Picture|Predictor)?Options|Preprocessing)::)",
      "the argument ", message);
  PyErr_SetObject(type.ptr(), reworded.attr("replace")("RunFolderOptions::path", "the argument out")
                                  .attr("replace")("RunFolderOptions::", "the argument ")
                                  .ptr());
}

void BindErrors() { nb::register_exception_translator(Translate); }

}  // namespace skiff::python
