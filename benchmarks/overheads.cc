// Measures what skiff spends around its kernels, on one thread.
//
//   overheads RECOGNISER

#include <algorithm>
#include <iomanip>
#include <iostream>
#include <random>

#include "measure.h"

namespace {

using namespace skiff;  // NOLINT(google-build-using-namespace)

// Each of 200 widths is run twice, so the only difference between the two is the planning.
void MeasureNewShapes(const std::string& path) {
  const Model model = Model::Load(path, {.execution = {.threads = 1}});
  std::vector<int64_t> widths;
  for (int64_t width = 120; width < 520; width += 2) widths.push_back(width);
  std::ranges::shuffle(widths, std::mt19937(1));  // NOLINT(*-random-generator-seed, cert-*)
  std::vector<double> ratios;
  std::vector<double> extras;
  for (const int64_t width : widths) {
    const Feeds feeds = {{model.inputs()[0].name, Halves({1, 3, 48, width})}};
    const double first = Microseconds([&] { model.Run(feeds); });
    const double second = Microseconds([&] { model.Run(feeds); });
    ratios.push_back(first / second);
    extras.push_back(first - second);
  }
  std::cout << "\nA new shape costs " << Median(extras) << " µs, or " << 100 * (Median(ratios) - 1)
            << "%, more than a repeated one.\n";
}

void MeasureChain(int length) {
  Program program;
  const ModelOptions options{.fetches = {AppendChain(program, length)},
                             .execution = {.threads = 1}};
  const Feeds feeds = {{"x", Halves({1, 8})}};
  std::optional<Model> model;
  std::vector<double> starts(3);
  for (double& time : starts) {
    model.reset();
    time = Microseconds([&] { model.emplace(program, Scope(), options).Run(feeds); });
  }
  std::vector<double> runs(101);
  for (double& time : runs) time = Microseconds([&] { model->Run(feeds); });
  std::cout << "| " << length << " | " << Median(starts) / length << " | "
            << 1000 * Median(runs) / length << " |\n";
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("expected the folder of a text recogniser");
  std::cout << std::fixed << std::setprecision(1);
  MeasureNewShapes(argv[1]);
  std::cout << "\n| operators in a chain | compile and plan, µs each | run, ns each |\n"
               "| --- | --- | --- |\n";
  for (const int length : {1'000, 10'000, 100'000}) MeasureChain(length);
} catch (const std::exception& error) {
  std::cerr << "overheads: " << error.what() << '\n';
  return 1;
}
