skiff_add_operators(
  control.cc
  pieces.cc
  recurrent.cc)
