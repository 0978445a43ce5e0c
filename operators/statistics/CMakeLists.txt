skiff_add_operators(
  cummax.cc
  histogram.cc
  keys.cc
  median.cc
  searchsorted.cc)
