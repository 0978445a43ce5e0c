target_sources(skiff_operators PRIVATE
  more_b.cc
  cpu/blend.cc
  cpu/prelu.cc
  cpu/recurrent.cc
  image/prelu.cc
  rearrange/resample.cc
  recurrent/fast_recurrence.cc
  recurrent/ragged.cc
  recurrent/recurrence.cc
  recurrent/rnn.cc
  recurrent/viterbi.cc
  sequence/expand.cc
  sequence/regroup.cc
  sequence/sequences.cc)
