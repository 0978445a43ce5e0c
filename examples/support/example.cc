#include "support/example.h"

#include <chrono>
#include <iostream>
#include <utility>

namespace example {

void Train(skiff::Trainer& trainer, int steps, const std::function<skiff::Feeds()>& next_batch) {
  const int period = steps / 5;
  const auto start = std::chrono::steady_clock::now();
  double sum = 0;
  for (int step = 1; step <= steps; ++step) {
    sum += trainer.Step(next_batch()).loss;
    if (step % period != 0) continue;
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    std::cout << fmt::format("step {:>4} of {}   loss {:.4f}   {:.0f} s", step, steps,
                             std::exchange(sum, 0) / period, time.count())
              << '\n'
              << std::flush;
  }
}

}  // namespace example

int main(int argc, char** argv) try {
  if (argc != 2 || !std::string_view(argv[1]).ends_with(".png")) {
    std::cerr << "usage: " << argv[0] << " PICTURE.png\n";
    return 1;
  }
  return example::Run(argv[1]) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
