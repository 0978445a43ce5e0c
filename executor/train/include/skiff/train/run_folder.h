#pragma once

#include <filesystem>
#include <memory>
#include <utility>

#include "skiff/io.h"

#pragma GCC visibility push(default)
namespace skiff::train {

struct RunFolderOptions {
  std::filesystem::path path;
  // The files of the model that is trained, which the run must not overwrite. Leave it empty for a
  // model that was built in memory.
  ModelFiles source{};
  // Whether to continue from the folder's checkpoint, if it has one.
  bool resume = false;
};

// The paths of a run's files.
class RunFiles {
 public:
  explicit RunFiles(std::filesystem::path folder) : folder_(std::move(folder)) {}

  std::filesystem::path checkpoint() const { return folder_ / "checkpoint.skiff"; }
  std::filesystem::path log() const { return folder_ / "loss.csv"; }
  std::filesystem::path curve() const { return folder_ / "loss.svg"; }
  // The prefix to give to `Export`, which then writes `program()` and `weights()`.
  std::filesystem::path prefix() const { return folder_ / "inference"; }
  std::filesystem::path program() const { return folder_ / "inference.pdmodel"; }
  std::filesystem::path weights() const { return folder_ / "inference.pdiparams"; }
  // The program that each rank runs. It is in a subfolder, so that this folder holds one model.
  std::filesystem::path distributed_program() const { return folder_ / "distributed/step.pdmodel"; }

 private:
  std::filesystem::path folder_;
};

// The folder that holds the results of one training run. It is locked against other runs, in this
// process too, until this object and all its copies are destroyed. The object never changes, so any
// thread may use it.
class RunFolder : public RunFiles {
 public:
  // Creates and locks the folder. Throws if it is in use, if the run would overwrite the source or
  // another model, or if the folder has a checkpoint and `options.resume` is false.
  explicit RunFolder(RunFolderOptions options);

  // Copies the .txt, .yml and .yaml files beside the source, such as an alphabet and preprocessing
  // settings. A file that the folder already has is kept.
  void CopyCompanionFiles() const;

  // The path of the checkpoint in a run's folder, for reading it without taking the lock.
  static std::filesystem::path CheckpointIn(const std::filesystem::path& folder) {
    return RunFiles(folder).checkpoint();
  }

  bool resumes() const { return options_.resume; }

 private:
  void RequireNothingToOverwrite() const;

  RunFolderOptions options_;
  std::shared_ptr<void> lock_;
};

}  // namespace skiff::train
#pragma GCC visibility pop
