target_sources(skiff_operators PRIVATE
  elementwise/broadcast.cc
  elementwise/logic.cc
  index/blocks.cc
  index/gather.cc
  index/one_hot.cc
  index/scatter.cc
  reduce/lines.cc
  tensor/box.cc
  tensor/patterns.cc
  tensor/set_value.cc
  tensor/split.cc
  more_a.cc)
