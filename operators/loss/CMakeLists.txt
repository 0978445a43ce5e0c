target_sources(skiff_operators PRIVATE
  ../cpu/adjoint.cc
  ../grid/derivative.cc
  ../grid/fast_sampler.cc
  ../index/lookup_table.cc
  ../index/top_k.cc
  ../region/boxes.cc
  ../region/prroi_pool.cc
  accuracy.cc
  cross_entropy.cc
  huber.cc
  losses.cc
  sigmoid_cross_entropy.cc)
