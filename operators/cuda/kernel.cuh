// The two generic kernels that run any body, and the functions that instantiate and list them.

#pragma once

#include <type_traits>

#include "operators/common/team.h"
#include "operators/cuda/families.h"
#include "operators/cuda/launch.h"
#include "skiff/dtype.h"

namespace skiff::cuda {

__device__ inline bool HasFailed(const Extent& extent) {
  return extent.status != nullptr && *extent.status != ~uint64_t{0};
}

// Runs a body with one thread per work item.
template <typename Body, typename... Ts>
__global__ void __launch_bounds__(kMaxThreads)
    RunBody(const __grid_constant__ Body body, const Extent extent, Ts*... pointers) {
  constexpr bool kIsCheck = std::is_same_v<decltype(body(int64_t{}, pointers...)), bool>;
  if (!kIsCheck && HasFailed(extent)) return;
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

// Runs a body with one team per work item. In a block, x indexes a team's members and y the teams.
template <typename Body, typename... Ts>
__global__ void __launch_bounds__(ops::kMaxTeamSize)
    RunTeams(const __grid_constant__ Body body, const Extent extent, Ts*... pointers) {
  if (HasFailed(extent)) return;
  const int64_t step = int64_t{gridDim.x} * blockDim.y;
  for (int64_t i = int64_t{blockIdx.x} * blockDim.y + threadIdx.y; i < extent.count; i += step) {
    body(ops::Team(i), pointers...);
  }
}

// Deduces the pointer types from the body's call operator.
template <typename Body, typename Call>
struct Instance;

template <typename Body, typename Owner, typename Result, typename... Ts>
struct Instance<Body, Result (Owner::*)(int64_t, Ts*...) const> {
  static void AddTo(KernelTable& table) {
    table[typeid(BodySignature<Body, std::remove_const_t<Ts>...>)] =
        reinterpret_cast<const void*>(&RunBody<Body, std::remove_const_t<Ts>...>);
  }
};

template <typename Body, typename Owner, typename... Ts>
struct Instance<Body, void (Owner::*)(ops::Team, Ts*...) const> {
  static_assert(requires(Body body) { body.team_size(); });

  static void AddTo(KernelTable& table) {
    table[typeid(BodySignature<Body, std::remove_const_t<Ts>...>)] =
        reinterpret_cast<const void*>(&RunTeams<Body, std::remove_const_t<Ts>...>);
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

// Compiles a body with two template arguments for each pair of types.
template <typename Body, typename... Ts, typename... Seconds>
void Add(KernelTable& table, Types<Ts...> types, Types<Seconds...> /*seconds*/) {
  (AddWithSecond<Body, Seconds>(table, types), ...);
}

// Compiles a body with two template arguments for each pair of different types.
template <typename Body, typename... Ts>
void AddDifferent(KernelTable& table, Types<Ts...> /*types*/) {
  const auto add = [&]<typename First, typename Second>() {
    if constexpr (!std::is_same_v<First, Second>) AddOne<Body, First, Second>(table);
  };
  const auto add_to = [&]<typename First>() { (add.template operator()<First, Ts>(), ...); };
  (add_to.template operator()<Ts>(), ...);
}

}  // namespace skiff::cuda
