// Runs the real executable in a temporary folder, on files that share no code with it.

#pragma once

#include <fcntl.h>
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

namespace skiff::cli {

using Floats = std::vector<float>;
using Json = nlohmann::json;
using Words = std::vector<std::string>;

inline Words operator+(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

template <typename T>
std::string Bytes(const std::vector<T>& values) {
  std::string bytes(values.size() * sizeof(T), '\0');
  std::copy_n(reinterpret_cast<const char*>(values.data()), bytes.size(), bytes.begin());
  return bytes;
}

inline std::string NpyWithHeader(const std::string& header, const std::string& data,
                                 char version = 1) {
  const std::string length = Bytes<uint32_t>({static_cast<uint32_t>(header.size())});
  return std::string("\x93NUMPY") + version + '\0' + length.substr(0, version == 1 ? 2 : 4) +
         header + data;
}

inline std::string Npy(const std::string& descr, const std::string& shape,
                       const std::string& data) {
  return NpyWithHeader(
      fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}), }}\n", descr, shape),
      data);
}

// The parts of a text program.
inline std::string Var(const std::string& name, const std::string& dims,
                       const std::string& type = "FP32", bool persistable = false) {
  return fmt::format(
      R"(vars {{ name: "{}" persistable: {} type {{ type: LOD_TENSOR
           lod_tensor {{ tensor {{ data_type: {} dims: [{}] }} }} }} }})",
      name, persistable, type, dims);
}

inline std::string Weight(const std::string& name, const std::string& dims) {
  return Var(name, dims, "FP32", /*persistable=*/true);
}

inline std::string In(const std::string& slot, const std::string& name) {
  return fmt::format(R"( inputs {{ parameter: "{}" arguments: "{}" }})", slot, name);
}

inline std::string Out(const std::string& slot, const std::string& name) {
  return fmt::format(R"( outputs {{ parameter: "{}" arguments: "{}" }})", slot, name);
}

inline std::string Op(const std::string& type, const std::string& body) {
  return fmt::format(R"(ops {{ type: "{}" {} }})", type, body);
}

inline std::string Unary(const std::string& type, const std::string& x, const std::string& out,
                         const std::string& attrs = "") {
  return Op(type, In("X", x) + Out("Out", out) + attrs);
}

inline testing::AssertionResult Contains(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "no \"" << part << "\" in: " << text;
}

class CliTest : public testing::Test {
 protected:
  struct Result {
    int status;  // negative for a signal
    std::string out;
    std::string err;
  };

  void SetUp() override {
    std::string folder = testing::TempDir() + "skiff-cli-XXXXXX";
    ASSERT_NE(mkdtemp(folder.data()), nullptr);
    folder_ = std::filesystem::absolute(folder);
    std::filesystem::current_path(folder_);
  }

  void TearDown() override {
    std::filesystem::current_path(home_);
    std::filesystem::remove_all(folder_);
  }

  static void Write(const std::filesystem::path& file, const std::string& bytes) {
    if (file.has_parent_path()) std::filesystem::create_directories(file.parent_path());
    std::ofstream(file, std::ios::binary) << bytes;
  }

  static void WriteProgram(const std::filesystem::path& file, const std::string& block) {
    Write(file, "blocks { idx: 0 parent_idx: -1 " + block + " }");
  }

  static std::string Read(const std::filesystem::path& file) {
    EXPECT_TRUE(std::filesystem::exists(file)) << file;
    std::ostringstream bytes;
    bytes << std::ifstream(file, std::ios::binary).rdbuf();
    return bytes.str();
  }

  // The elements of a version 1 .npy file, whose header ends at the first line break after its
  // preamble.
  template <typename T>
  static std::vector<T> ReadValues(const std::filesystem::path& file) {
    const std::string bytes = Read(file);
    const std::string data = bytes.substr(bytes.find('\n', 10) + 1);
    std::vector<T> values(data.size() / sizeof(T));
    data.copy(reinterpret_cast<char*>(values.data()), values.size() * sizeof(T));
    return values;
  }

  // `out` is a descriptor to use for standard output, which is then not captured. `kClosed` closes
  // both that and standard input.
  static constexpr int kClosed = -2;
  static Result Skiff(const Words& words, int out = -1) { return Wait(Start(words, out)); }

  static pid_t Start(Words words, int out = -1) {
    words.insert(words.begin(), SKIFF_EXECUTABLE);
    return Spawn(std::move(words), out);
  }

  // Any program.
  static pid_t Spawn(Words words, int out = -1) {
    std::vector<char*> argv(words.size() + 1);
    std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    constexpr int kReplace = O_WRONLY | O_CREAT | O_TRUNC;
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "stdout", kReplace, 0600);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "stderr", kReplace, 0600);
    if (out >= 0) posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
    if (out == kClosed) {
      posix_spawn_file_actions_addclose(&actions, STDIN_FILENO);
      posix_spawn_file_actions_addclose(&actions, STDOUT_FILENO);
    }
    pid_t child = 0;
    const int error = posix_spawn(&child, argv[0], &actions, nullptr, argv.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) throw std::system_error(error, std::generic_category(), words[0]);
    return child;
  }

  static Result Wait(pid_t child) {
    int status = -1;
    waitpid(child, &status, 0);
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, Read("stdout"), Read("stderr")};
  }

  // Returns the standard output.
  static std::string Succeed(const Words& words) {
    const Result result = Skiff(words);
    EXPECT_EQ(result.status, 0) << testing::PrintToString(words) << result.err;
    return result.out;
  }

  // A sanitizer exits with 1 too, but its report is longer than a refusal may be.
  static void ExpectRefusal(const Words& words, const Words& causes, int out = -1) {
    SCOPED_TRACE(testing::PrintToString(words));
    const Result result = Skiff(words, out);
    EXPECT_EQ(result.status, 1);
    EXPECT_EQ(result.out, "");
    EXPECT_LE(std::ranges::count(result.err, '\n'), 5) << result.err;
    for (const std::string& cause : causes) EXPECT_TRUE(Contains(result.err, cause));
    // A message must name the command's flag, and not the library's option.
    EXPECT_FALSE(Contains(result.err, "Options::"));
  }

 private:
  std::filesystem::path home_ = std::filesystem::current_path();
  std::filesystem::path folder_;
};

}  // namespace skiff::cli
