skiff_add_operators(
  fast_recurrence.cc
  kernels.cu
  ragged.cc
  recurrence.cc
  rnn.cc
  units.cc
  viterbi.cc
  SIMD cell_simd.cc)
