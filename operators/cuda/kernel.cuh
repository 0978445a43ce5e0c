// The one kernel that runs any body, and the listing of its instances.

#pragma once

#include <type_traits>

#include "operators/cuda/families.h"
#include "operators/cuda/launch.h"
#include "skiff/dtype.h"

namespace skiff::cuda {

template <typename Body, typename... Ts>
__global__ void __launch_bounds__(kMostThreads)
    RunBody(const __grid_constant__ Body body, const Extent extent, Ts*... pointers) {
  constexpr bool kIsCheck = std::is_same_v<decltype(body(int64_t{}, pointers...)), bool>;
  if (!kIsCheck && *extent.status != ~uint64_t{0}) return;
  const int64_t step = int64_t{gridDim.x} * blockDim.x;
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < extent.count; i += step) {
    if constexpr (kIsCheck) {
      if (body(i, pointers...)) continue;
      atomicMin(reinterpret_cast<unsigned long long*>(extent.status),
                static_cast<unsigned long long>(extent.check | static_cast<uint64_t>(i)));
      return;
    } else {
      body(i, pointers...);
    }
  }
}

// The pointers' types are read off the call operator.
template <typename Body, typename Call>
struct Instance;

template <typename Body, typename Owner, typename Result, typename... Ts>
struct Instance<Body, Result (Owner::*)(int64_t, Ts*...) const> {
  static void AddTo(KernelTable& table) {
    table[typeid(BodySignature<Body, std::remove_const_t<Ts>...>)] =
        reinterpret_cast<const void*>(&RunBody<Body, std::remove_const_t<Ts>...>);
  }
};

// Compiles a body whose call operator has these template arguments.
template <typename Body, typename... Arguments>
void AddOne(KernelTable& table) {
  Instance<Body, decltype(&Body::template operator()<Arguments...>)>::AddTo(table);
}

template <typename Body, typename Second, typename... Ts>
void AddWithSecond(KernelTable& table, Types<Ts...> /*types*/) {
  (AddOne<Body, Ts, Second>(table), ...);
}

template <typename Body, typename... Ts>
void AddEach(KernelTable& table, Types<Ts...> /*types*/) {
  (AddOne<Body, Ts>(table), ...);
}

// Compiles each of the bodies for each of the types.
template <typename... Bodies, typename... Ts>
void Add(KernelTable& table, Types<Ts...> types) {
  (AddEach<Bodies>(table, types), ...);
}

// The same for one whose call operator has two template arguments, for each pair.
template <typename Body, typename... Ts, typename... Seconds>
void Add(KernelTable& table, Types<Ts...> types, Types<Seconds...> /*seconds*/) {
  (AddWithSecond<Body, Seconds>(table, types), ...);
}

}  // namespace skiff::cuda
