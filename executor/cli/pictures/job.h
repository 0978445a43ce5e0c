// Works through pictures on several threads, and prints their results in order as they come.

#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "pictures/listing.h"
#include "skiff/tasks/results.h"

namespace skiff::cli {

struct Job {
  std::vector<ListedPicture> pictures;
  int64_t max_pixels;
  bool json;
  int workers = 1;  // the pictures in progress at once
  int threads_per_worker = 1;
};

using PictureTask = std::function<tasks::Result(const LoDTensor& picture)>;

// A picture that fails is reported on standard error. If any did, it throws at the end.
void RunJob(const Job& job, const PictureTask& task);

}  // namespace skiff::cli
