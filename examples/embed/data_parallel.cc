// Fits y = 3 x on all the ranks of `mpirun -n N data_parallel`.

#include <cstdio>
#include <exception>
#include <vector>

#include "skiff/mpi.h"
#include "skiff/skiff.h"

int main() try {
  skiff::Group& group = skiff::JoinMpi();

  skiff::Program main;
  skiff::Program startup;
  skiff::Builder net(main, startup);
  const skiff::Variable x = net.Data("x", {-1, 1});
  const skiff::Variable y = x * net.Parameter("w", {1});
  const skiff::Variable loss = skiff::layers::Mean(skiff::layers::SquaredError(y, x * 3));
  skiff::Sgd(0.1f).Minimize(loss);
  skiff::Trainer trainer(main, startup, loss, {.execution = {.threads = 1, .group = &group}});

  const std::vector<float> batch = {1, -2, 0.5f, 1.5f, -1};
  const auto [first, end] = group.ShareOf(std::ssize(batch));
  const auto samples = [&](int64_t from, int64_t to) -> skiff::Feeds {
    return {{"x", skiff::LoDTensor::From<float>({to - from, 1},
                                                {batch.begin() + from, batch.begin() + to})}};
  };
  while (trainer.steps() < 50)
    first < end ? trainer.Step(samples(first, end)) : trainer.Follow(samples(0, 1));
  if (group.rank() == 0) std::printf("w = %.2f\n", trainer.scope().Get("w").data<float>()[0]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "data_parallel: %s\n", error.what());
  return 1;  // which ends the other ranks too
}
