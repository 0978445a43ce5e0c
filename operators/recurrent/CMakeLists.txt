skiff_add_operators(
  fast_recurrence.cc
  fast_recurrence_grad.cc
  kernels.cu
  linear_chain_crf.cc
  packed_weight.cc
  ragged.cc
  recurrence.cc
  recurrence_grad.cc
  rnn.cc
  rnn_grad.cc
  rnn_layers.cc
  units.cc
  viterbi.cc
  SIMD cell_simd.cc)
