skiff_add_operators(
  fast_recurrence.cc
  kernels.cu
  linear_chain_crf.cc
  ragged.cc
  recurrence.cc
  rnn.cc
  units.cc
  viterbi.cc
  SIMD cell_simd.cc)
