// The entry point of every test program. The library's log goes to glog, so --v=1 shows it.

#include <gflags/gflags.h>
#include <glog/logging.h>
#include <gtest/gtest.h>

#include <fstream>
#include <set>

#include "skiff/log.h"

#ifdef SKIFF_WITH_CUDA
#include "tests/ptx/library_kernels.h"

DEFINE_string(ptx, "",
              "interpret nvcc's code on the test device, and list the kernels in this file");

namespace {

void InterpretIfAsked() {
  if (FLAGS_ptx.empty()) return;
  static std::ofstream list(FLAGS_ptx);
  skiff::ptx::InterpretLaunches([](const std::string& kernel, skiff::ptx::Cost cost) {
    static std::set<std::string> listed;
    if (listed.insert(kernel).second) list << kernel << '\n';
    VLOG(1) << kernel << " moved " << cost.bytes_moved << " bytes, and its longest thread ran "
            << cost.longest_thread << " instructions";
  });
}

}  // namespace
#endif

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  FLAGS_logtostderr = true;
  gflags::ParseCommandLineFlags(&argc, &argv, /*remove_flags=*/true);
  google::InitGoogleLogging(argv[0]);
  skiff::SetLogSink(
      [](skiff::Severity /*severity*/, std::string_view message) { VLOG(1) << message; });
#ifdef SKIFF_WITH_CUDA
  InterpretIfAsked();
#endif
  return RUN_ALL_TESTS();
}
