#include "work.h"

#include <framework.pb.h>
#include <skiff/skiff.h>

std::string Classify(const char* model) {
  const auto x = skiff::LoDTensor::From<float>({1, 3, 1, 1}, {0, 0, -100});
  paddle::framework::proto::ProgramDesc message;
  message.set_score(skiff::Model::Load(model).Run({{"x", x}})[0].data<float>()[0]);
  return message.ShortDebugString();
}
