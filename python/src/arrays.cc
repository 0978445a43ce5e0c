#include "python/src/arrays.h"

#include <nanobind/ndarray.h>

#include "skiff/dlpack.h"

namespace skiff::python {
namespace {

using DenseArray = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;

// What skiff/arrays.py offers. It is imported on first use, since the build loads this module
// alone.
struct Helpers {
  nb::handle lod_array, make_dense;
};

const Helpers& ArrayHelpers() {
  static Helpers helpers;  // guarded by the GIL, which an import may release
  if (!helpers.make_dense.is_valid()) {
    const nb::module_ arrays = nb::module_::import_("skiff.arrays");
    helpers = {nb::object(arrays.attr("LoDArray")).release(),
               nb::object(arrays.attr("make_dense")).release()};
  }
  return helpers;
}

nb::dlpack::dtype ElementOf(const DTypeInfo& info) {
  using Code = nb::dlpack::dtype_code;
  constexpr std::array kByKind = {Code::Bool, Code::Int, Code::UInt, Code::Float, Code::Bfloat};
  return {static_cast<uint8_t>(kByKind[static_cast<size_t>(info.kind)]),
          static_cast<uint8_t>(8 * info.size), 1};
}

std::string SupportedTypes() {
  std::vector<std::string_view> names;
  for (const DTypeInfo& info : AllDTypes()) names.push_back(info.name);
  return fmt::format("{}", fmt::join(names, ", "));
}

// Null unless the elements can be read where they are.
std::optional<LoDTensor> TryBorrow(nb::handle object) {
  auto array = std::make_shared<DenseArray>();
  if (!nb::try_cast(object, *array, /*convert=*/false)) return std::nullopt;
  const auto info = std::ranges::find(AllDTypes(), array->dtype(), ElementOf);
  if (info == AllDTypes().end() || std::bit_cast<intptr_t>(array->data()) % info->size != 0)
    return std::nullopt;
  // A run never writes to its feeds.
  return LoDTensor::Borrow(info->dtype, {array->shape_ptr(), array->shape_ptr() + array->ndim()},
                           const_cast<void*>(array->data()), array);
}

bool IsOnGpu(nb::handle object) {
  return nb::hasattr(object, "__dlpack_device__") &&
         nb::int_(object.attr("__dlpack_device__")()[0]).equal(nb::int_(nb::device::cuda::value));
}

LoDTensor FromGpuArray(nb::handle object) {
  const auto capsule = nb::cast<nb::capsule>(object.attr("__dlpack__")());
  LoDTensor tensor = FromDLPack(static_cast<DLManagedTensor*>(capsule.data("dltensor")));
  PyCapsule_SetName(capsule.ptr(), "used_dltensor");
  return tensor;
}

}  // namespace

LoDTensor ToTensor(nb::handle object) {
  const Helpers& helpers = ArrayHelpers();
  std::optional<LoDTensor> tensor = TryBorrow(object);
  if (!tensor && IsOnGpu(object)) return FromGpuArray(object);
  if (!tensor) {
    const nb::object dense = helpers.make_dense(object);
    tensor = TryBorrow(dense);
    if (!tensor) {
      Fail(ErrorKind::kType, "its type is {}, expected one of {}",
           nb::str(nb::object(dense.attr("dtype"))).c_str(), SupportedTypes());
    }
  }
  if (!nb::isinstance(object, helpers.lod_array)) return *tensor;
  std::vector<LoD::Level> offsets;
  if (!nb::try_cast(object.attr("lod"), offsets))
    Fail(ErrorKind::kType, "its lod is not a list of lists of integers");
  return tensor->WithLoD(LoD::FromOffsets(std::move(offsets)));
}

Array ToArray(const LoDTensor& tensor) {
  const bool numpy_lacks_type = InfoOf(tensor.dtype()).npy_code.empty();
  const DType dtype = numpy_lacks_type ? WideType(tensor.dtype()) : tensor.dtype();
  auto held = std::make_unique<LoDTensor>(numpy_lacks_type ? tensor.Cast(dtype) : tensor.ToHost());
  const std::vector<size_t> shape(tensor.dims().begin(), tensor.dims().end());
  void* data = held->address();
  const nb::capsule owner(held.release(),
                          [](void* p) noexcept { delete static_cast<LoDTensor*>(p); });
  nb::object array = nb::cast(nb::ndarray<nb::numpy>(data, shape.size(), shape.data(), owner,
                                                     nullptr, ElementOf(InfoOf(dtype))),
                              nb::rv_policy::reference);
  if (!tensor.lod().empty()) array = ArrayHelpers().lod_array(array, tensor.lod().offsets());
  return nb::borrow<Array>(array);
}

DType ToDType(nb::handle dtype) {
  const auto name =
      nb::cast<std::string>(nb::module_::import_("numpy").attr("dtype")(dtype).attr("name"));
  const auto info = std::ranges::find(AllDTypes(), name, &DTypeInfo::name);
  if (info == AllDTypes().end())
    Fail(ErrorKind::kType, "the type is {}, expected one of {}", name, SupportedTypes());
  return info->dtype;
}

Feeds ToFeeds(const ArrayMapping& arrays) {
  if (!PyDict_Check(arrays.ptr()) && !nb::hasattr(arrays, "items")) {
    Fail(ErrorKind::kType, "got a {}, expected a dict of arrays by name",
         nb::inst_name(arrays).c_str());
  }
  Feeds feeds;
  for (const nb::handle item : arrays.items()) {
    std::string name;
    if (!nb::try_cast(item[0], name))
      Fail(ErrorKind::kType, "the key {} is not a string", nb::repr(item[0]).c_str());
    try {
      feeds[name] = ToTensor(item[1]);
    } catch (const Error& error) {
      throw error.In(Format("the array \"{}\"", name));
    }
  }
  return feeds;
}

Arrays ToArrays(const std::vector<LoDTensor>& tensors) {
  nb::list arrays;
  for (const LoDTensor& tensor : tensors) arrays.append(ToArray(tensor));
  return arrays;
}

Scope ToScope(const ArrayMapping& arrays) {
  Scope scope;
  for (const auto& [name, tensor] : ToFeeds(arrays)) scope.Set(name, tensor.Clone());
  return scope;
}

ArraysByName ToArrays(const Scope& scope) {
  nb::dict arrays;
  for (const std::string& name : scope.Names()) {
    const LoDTensor& tensor = scope.Get(name);
    arrays[nb::cast(name)] = ToArray(tensor.on_host() ? tensor.Clone() : tensor);
  }
  return arrays;
}

}  // namespace skiff::python
