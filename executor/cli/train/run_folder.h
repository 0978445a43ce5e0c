#pragma once

#include <dirent.h>

#include <filesystem>
#include <memory>

#include "loading.h"

namespace skiff::cli {

// The folder --out of a training run, which no other run can use while this exists.
class RunFolder {
 public:
  // Creates it. Refuses if the run would overwrite `source` or another model, or without --resume,
  // a checkpoint.
  explicit RunFolder(const ModelSource& source);

  // Copies the .txt, .yml and .yaml files beside `source`, such as an alphabet and preprocessing
  // settings, unless the folder has its own.
  void CopyCompanionFiles(const ModelSource& source) const;

  static std::filesystem::path checkpoint();
  std::filesystem::path log() const { return folder_ / "loss.csv"; }
  std::filesystem::path curve() const { return folder_ / "loss.svg"; }
  std::filesystem::path prefix() const { return folder_ / "inference"; }
  std::filesystem::path program() const { return folder_ / "inference.pdmodel"; }
  std::filesystem::path weights() const { return folder_ / "inference.pdiparams"; }
  // In a folder of its own, so that this one holds a single model.
  std::filesystem::path distributed_program() const { return folder_ / "distributed/step.pdmodel"; }

 private:
  void RequireFree(const ModelSource& source) const;

  std::filesystem::path folder_;
  std::unique_ptr<DIR, int (*)(DIR*)> lock_{nullptr, closedir};
};

}  // namespace skiff::cli
