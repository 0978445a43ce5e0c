// Runs a classifier on a grey picture: embed colours.pbtxt, or embed ppocr_v2_cls.

#include <skiff/skiff.h>

#include <iostream>

int main(int argc, char** argv) try {
  const skiff::Model model = skiff::Model::Load(argc > 1 ? argv[1] : "colours.pbtxt");
  std::vector<float> pixels(3 * 48 * 192, 0.5f);
  const auto x = skiff::LoDTensor::Borrow(skiff::DType::kFloat32, {1, 3, 48, 192}, pixels.data());
  const std::vector<skiff::LoDTensor> outputs = model.Run({{"x", x}});
  for (const float score : outputs[0].data<float>()) std::cout << score << '\n';
} catch (const skiff::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
