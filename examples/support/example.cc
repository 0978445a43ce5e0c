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

std::vector<skiff::LoDTensor> Evaluate(const skiff::Model& model, int count,
                                       const std::function<skiff::Feeds(int64_t)>& batch) {
  std::vector<double> sums(model.outputs().size());
  std::vector<skiff::LoDTensor> outputs;
  for (int done = 0; done < count; ++done) {
    outputs = model.Run(batch(done));
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].numel() != 1) continue;
      float& number = outputs[i].data<float>()[0];
      sums[i] += number;
      number = static_cast<float>(sums[i] / (done + 1));
    }
  }
  return outputs;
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
