#include <glog/logging.h>

#include "work.h"

int main(int argc, char** argv) {
  CHECK_EQ(argc, 2);
  FLAGS_logtostderr = true;
  google::InitGoogleLogging(argv[0]);  // which aborts if skiff has called it
  LOG(INFO) << Classify(argv[1]);
}
