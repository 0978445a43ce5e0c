// Shorthand for the tests of operators on sequences.

#pragma once

#include "tests/operators/cases.h"

namespace skiff::op_test {

inline int64_t Total(const Dims& lengths) { return std::reduce(lengths.begin(), lengths.end()); }

// Random sequences, whose rows have `row` for their shape.
inline LoDTensor Ragged(const Dims& lengths, Dims row, DType dtype = kF32, uint32_t seed = 0) {
  row.insert(row.begin(), Total(lengths));
  return RandomTensor(dtype, row, seed).WithLengths(lengths);
}

// The rows of `x` in the given order, where -1 is a row of `filler`.
inline LoDTensor Rows(const LoDTensor& x, const Dims& rows, double filler = 0) {
  Dims dims = x.dims();
  dims[0] = std::ssize(rows);
  return Tabulate(x.dtype(), dims, [&](Dims i) {
    i[0] = rows[i[0]];
    return i[0] < 0 ? filler : At(x, i);
  });
}

// Each sequence of the last level, as a batch of its own.
inline std::vector<LoDTensor> Singly(const LoDTensor& x) {
  std::vector<LoDTensor> sequences;
  const Dims& offsets = x.lod().offsets().back();
  for (size_t i = 1; i < offsets.size(); ++i) {
    Dims rows(offsets[i] - offsets[i - 1]);
    std::iota(rows.begin(), rows.end(), offsets[i - 1]);
    sequences.push_back(Rows(x, rows).WithLengths({std::ssize(rows)}));
  }
  return sequences;
}

inline void Extend(Doubles& list, const Doubles& more) {
  list.insert(list.end(), more.begin(), more.end());
}

}  // namespace skiff::op_test
