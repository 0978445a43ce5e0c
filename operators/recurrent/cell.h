// One step of a recurrent network, apart from its matrix products. Its gates are the sums of two
// rows: x, which comes from the input, and p = h W + bias.

#pragma once

#include <cmath>
#include <cstdint>

#include "operators/common/activation.h"

namespace skiff::ops {

enum class Squash : uint8_t { kIdentity, kRelu, kSigmoid, kTanh };

template <typename T>
SKIFF_HOST_DEVICE T Squashed(Squash squash, T x) {
  switch (squash) {
    case Squash::kIdentity: return x;
    case Squash::kRelu: return x < 0 ? 0 : x;
    case Squash::kSigmoid: return Logistic(x);
    default: return std::tanh(x);
  }
}

struct Cell {
  enum class Kind : uint8_t {
    kPlain,       // h = candidate
    kLstm,        // c = forget × c + input × candidate, and h = output × squashed c
    kGru,         // h moves towards the candidate, in which the reset gate scales p
    kResetFirst,  // like kGru, but the reset gate scales h before the candidate's product
  };

  // The position of each gate in a row, in units of `size`.
  struct Order {
    int candidate = 0;
    int input = 0, forget = 0, output = 0;
    int update = 0, reset = 0;
  };

  Kind kind = Kind::kPlain;
  int64_t size = 0;  // of the state
  Order order{};
  Squash gate = Squash::kSigmoid, candidate = Squash::kTanh, state = Squash::kTanh;
  bool update_keeps = false;  // Whether the update gate weights the old h instead of the new.

  SKIFF_HOST_DEVICE int gates() const {
    return kind == Kind::kPlain ? 1 : (kind == Kind::kLstm ? 4 : 3);
  }
  SKIFF_HOST_DEVICE int64_t width() const { return gates() * size; }
};

// The rows that a step of one sequence works on. Only an LSTM has `c`, and it may have peepholes:
// the weights of c in the input, forget and output gates.
template <typename T>
struct CellRows {
  const T *x, *p, *peepholes;
  T *h, *c;
};

}  // namespace skiff::ops
