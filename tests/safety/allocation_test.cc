// Makes each allocation of an action fail in turn. The action must throw, or come out right, and
// must work afterwards. The actions neither list a folder nor read JSON, because libstdc++ and
// nlohmann's library may end the process if an allocation fails there.

#include <cstdlib>
#include <fstream>
#include <new>
#include <utility>

#include "tests/embed/network.h"

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
// Protobuf loses a little memory when an allocation fails in the middle of a message.
extern "C" [[gnu::visibility("default")]] const char* __lsan_default_suppressions() {
  return "leak:google::protobuf\nleak:libprotobuf\n";
}
#endif
#endif

namespace {

int64_t allocations_left = -1;  // before the one that fails

void* Allocate(size_t bytes) noexcept {
  if (std::exchange(allocations_left, std::max<int64_t>(allocations_left - 1, -1)) == 0)
    return nullptr;
  return std::malloc(std::max<size_t>(bytes, 1));
}

}  // namespace

// NOLINTBEGIN(*-parameter-name, misc-new-delete-overloads, cert-*)
[[gnu::noinline]] void* operator new(size_t bytes) {
  void* memory = Allocate(bytes);
  return memory != nullptr ? memory : throw std::bad_alloc();
}
void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept { return Allocate(bytes); }
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { operator delete(memory); }
// NOLINTEND(*-parameter-name, misc-new-delete-overloads, cert-*)

namespace skiff {
namespace {

// `check(succeeded)` runs after each attempt, with memory to spare.
void FailEachAllocation(const std::function<void()>& action,
                        const std::function<void(bool)>& check) {
  for (int64_t turn = 0; !testing::Test::HasFailure(); ++turn) {
    bool succeeded = false;
    allocations_left = turn;
    try {
      action();
      succeeded = true;
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
    } catch (const Error&) {           // NOLINT(bugprone-empty-catch)
    }
    const bool none_failed = std::exchange(allocations_left, -1) >= 0;
    check(succeeded);
    if (!none_failed) continue;
    EXPECT_TRUE(succeeded);
    EXPECT_GT(turn, 10);
    return;
  }
}

const std::filesystem::path kInputs = SKIFF_SOURCE_DIR "/tests/fuzz/inputs";
const ModelOptions kOneThread = {.execution = {.threads = 1}};

TEST(FailingAllocation, InLoading) {
  const TemporaryFolder folder;
  const BoxNetwork network;
  Export(network.program, {"map", "per_box"}, network.weights, folder.path / "net");
  const Feeds feeds = BoxNetwork::FeedsOf(4, 4);
  const std::vector<LoDTensor> expected = Model::Load(folder.path, kOneThread).Run(feeds);
  const ModelFiles files = FindModel(folder.path);
  std::optional<Model> model;
  FailEachAllocation(
      [&] {
        const Program program = LoadProgram(files.program, InfoFile::kIgnore);
        model = Model(program, LoadWeights(program, files.weights), kOneThread);
      },
      [&](bool loaded) { EXPECT_TRUE(!loaded || Identical(model->Run(feeds), expected)); });
}

TEST(FailingAllocation, InParsingText) {
  const std::filesystem::path file = kInputs / "program/loop.pbtxt";
  const std::string expected = SerializeProgram(LoadProgram(file));
  Program program;
  FailEachAllocation(
      [&] { program = LoadProgram(file, InfoFile::kIgnore); },
      [&](bool loaded) { EXPECT_TRUE(!loaded || SerializeProgram(program) == expected); });
}

TEST(FailingAllocation, InAFirstRun) {
  const Model model = BoxNetwork().Compile(kOneThread);
  const Feeds feeds = BoxNetwork::FeedsOf(4, 4);
  const std::vector<LoDTensor> expected = model.Run(feeds);
  std::vector<LoDTensor> got;
  model.ReleaseMemory();
  FailEachAllocation([&] { got = model.Run(feeds); },
                     [&](bool ran) {
                       EXPECT_TRUE(Identical(ran ? got : model.Run(feeds), expected));
                       model.ReleaseMemory();
                     });
}

TEST(FailingAllocation, InAStepOrASave) {
  const TemporaryFolder folder;
  const std::filesystem::path file = folder.path / "checkpoint";
  Program main;
  Program startup;
  Builder net(main, startup);
  const Variable loss = layers::Mean(nn::Fc(net.Data("x", {-1, 2}), 30));
  Momentum(0.1f).Minimize(loss);
  Trainer trainer(main, startup, loss, {.execution = {.threads = 1}});
  const Feeds feeds = {{"x", LoDTensor::From<float>({1, 2}, {1, 2})}};
  const auto state = [&](const Checkpoint& checkpoint) {
    return std::to_string(checkpoint.steps) + SerializeWeights(main, checkpoint.variables);
  };
  trainer.Step(feeds);
  const Checkpoint before = trainer.Snapshot();
  trainer.Step(feeds);
  const Checkpoint after = trainer.Snapshot();

  trainer.Restore(before);
  FailEachAllocation([&] { trainer.Step(feeds); },
                     [&](bool stepped) {
                       EXPECT_EQ(state(trainer.Snapshot()), state(stepped ? after : before));
                       trainer.Restore(before);
                     });
  SaveCheckpoint(before, file);
  FailEachAllocation([&] { SaveCheckpoint(after, file); },
                     [&](bool saved) {
                       const std::string found = state(LoadCheckpoint(file));
                       EXPECT_TRUE(found == state(after) || (!saved && found == state(before)));
                       if (found != state(before)) SaveCheckpoint(before, file);
                     });
}

}  // namespace
}  // namespace skiff
