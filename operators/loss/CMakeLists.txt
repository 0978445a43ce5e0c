skiff_add_operators(
  accuracy.cc
  cross_entropy.cc
  hierarchical_sigmoid.cc
  huber.cc
  kernels.cu
  likelihoods.cc
  sigmoid_cross_entropy.cc)
