#include <gflags/gflags.h>

#include <iostream>

#include "work.h"

// glog and the skiff command have flags of these names, and gflags exits if one is defined twice.
DEFINE_bool(v, false, "print the result");
DEFINE_string(out, "", "the model");

int main(int argc, char** argv) {
  gflags::ParseCommandLineFlags(&argc, &argv, /*remove_flags=*/true);
  const std::string result = Classify(FLAGS_out.c_str());
  if (FLAGS_v) std::cout << result << '\n';
}
