skiff_add_operators(
  control.cc
  gradients.cc
  pieces.cc)
