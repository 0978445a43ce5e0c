// Uses each part of the toolkit, so that all of its dependencies must link.

#include <skiff/data/picture.h>
#include <skiff/serve/server.h>
#include <skiff/train/loss_curve.h>

#include <iostream>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const skiff::serve::Server server({.port = 0}, [&] { return skiff::Model::Load(argv[1]); });
  const auto pixel = skiff::LoDTensor::From<float>({1, 1, 1, 1}, {1});
  const skiff::LoDTensor picture = skiff::data::DecodePicture(skiff::data::EncodePngs(pixel)[0]);
  std::cout << server.url() << ' ' << ToString(picture.meta()) << ' '
            << skiff::train::LossCurve().ToSvg("loss").substr(0, 4) << '\n';
}
