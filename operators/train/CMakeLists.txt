target_sources(skiff_operators PRIVATE
  ../cpu/optimizer.cc
  ../layers/append.cc
  ../layers/arithmetic.cc
  ../layers/freeze.cc
  ../layers/initializers.cc
  ../layers/losses.cc
  ../layers/nn.cc
  ../layers/optimizer.cc
  ../layers/schedules.cc
  norms.cc
  random.cc
  training.cc
  updates.cc)
