// Prints the lines of text in a picture, with PaddleOCR's detector and recogniser.
//
//   ocr MODELS PICTURE [DETECTOR RECOGNISER]
//
// MODELS holds the folders ppocr_v4_det and ppocr_v4_rec, or the two that are named.

#include <skiff/tasks/ocr.h>
#include <skiff/tasks/picture.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 3 && argc != 5)
    throw std::runtime_error("usage: ocr MODELS PICTURE [DETECTOR RECOGNISER]");
  const std::filesystem::path models = argv[1];
  const skiff::tasks::Ocr ocr({.det = models / (argc > 3 ? argv[3] : "ppocr_v4_det"),
                               .rec = models / (argc > 3 ? argv[4] : "ppocr_v4_rec")});
  std::cout << skiff::tasks::PageText(ocr.Read(skiff::tasks::ReadPicture(argv[2])));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
