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

// The derivative of a squashing function, given its result.
template <typename T>
SKIFF_HOST_DEVICE T SlopeAt(Squash squash, T y) {
  switch (squash) {
    case Squash::kIdentity: return 1;
    case Squash::kRelu: return y > 0 ? 1 : 0;
    case Squash::kSigmoid: return y * (1 - y);
    default: return 1 - y * y;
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

  // For the gradient, a step saves its squashed gates. `kGru` saves the candidate's p after them.
  static constexpr int kSavedProduct = 3;
  SKIFF_HOST_DEVICE int saved_gates() const { return gates() + (kind == Kind::kGru ? 1 : 0); }
  SKIFF_HOST_DEVICE int64_t saved_width() const { return saved_gates() * size; }
};

// The rows of a batch that one sequence visits. Tracks are sorted longest first, so the tracks that
// are still active at a time step come first.
struct Track {
  int64_t sequence;  // its row in the states
  int64_t first, stride, length;

  SKIFF_HOST_DEVICE int64_t RowAt(int64_t step) const { return first + step * stride; }
};

// For an array that may be absent.
template <typename T>
SKIFF_HOST_DEVICE T* AdvanceIfAny(T* pointer, int64_t elements) {
  return pointer != nullptr ? pointer + elements : nullptr;
}

// The rows that a step of one sequence works on. Only an LSTM has `c`, and it may have peepholes:
// the weights of c in the input, forget and output gates.
template <typename T>
struct CellRows {
  const T *x, *p, *peepholes;
  T *h, *c;
  T* gates;  // where to save them, or null
};

}  // namespace skiff::ops
