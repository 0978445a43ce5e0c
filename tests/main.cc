// The entry point of every test program. The library's log goes to glog, so --v=1 shows it.

#include <gflags/gflags.h>
#include <glog/logging.h>
#include <gtest/gtest.h>

#include "skiff/log.h"

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  FLAGS_logtostderr = true;
  gflags::ParseCommandLineFlags(&argc, &argv, /*remove_flags=*/true);
  google::InitGoogleLogging(argv[0]);
  skiff::SetLogSink(
      [](skiff::Severity /*severity*/, std::string_view message) { VLOG(1) << message; });
  return RUN_ALL_TESTS();
}
