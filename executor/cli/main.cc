#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <exception>
#include <new>

#include "command.h"
#include "flags.h"
#include "framework/check.h"
#include "logging.h"
#include "text.h"

namespace skiff::cli {
namespace {

std::vector<Command> Commands() {
  return {OcrCommand(),     PredictCommand(), RunCommand(),   InspectCommand(), BenchCommand(),
          ConvertCommand(), GradCommand(),    TrainCommand(), ServeCommand(),   OpsCommand()};
}

Command FindCommand(const std::string& name) {
  std::vector<std::string> names;
  for (const Command& command : Commands()) {
    if (command.name == name) return command;
    names.emplace_back(command.name);
  }
  Fail("there is no command \"{}\"; the first argument is one of {}", name, Join(names));
}

std::string Overview() {
  Rows rows;
  for (const Command& command : Commands()) {
    rows.push_back({std::string(command.name), std::string(command.summary)});
  }
  return fmt::format(
      "skiff runs and trains PaddlePaddle models.\n\n"
      "Usage: skiff COMMAND ...\n"
      "       skiff COMMAND --help\n"
      "       skiff --version\n\n"
      "Commands:\n{}\nExample:\n  {}\n",
      Table(rows), OcrCommand().example);
}

std::string Help(const Command& command) {
  return fmt::format("Usage: skiff {} {}\n\n{}\n{}\nFlags:\n{}\nExample:\n  {}\n", command.name,
                     command.usage, command.summary, command.details, DescribeFlags(command),
                     command.example);
}

bool IsHelpFlag(const std::string& word) {
  return word == "--help" || word == "-help" || word == "-h";
}

// Returns the standard output.
std::string Execute(Arguments words) {
  if (words.empty()) Fail("a command is needed; `skiff --help` lists them");
  if (words[0] == "--version") return "skiff " SKIFF_VERSION "\n";
  if (words[0] == "help" || IsHelpFlag(words[0])) {
    return words.size() == 1 ? Overview() : Help(FindCommand(words[1]));
  }
  const Command command = FindCommand(words[0]);
  if (std::any_of(words.begin(), std::ranges::find(words, "--"), IsHelpFlag)) return Help(command);

  const std::vector<std::string> arguments = ParseFlags(command, words.subspan(1));
  StartLogging();
  return command.execute(arguments);
}

int Refuse(const char* cause) {
  // A warning may explain the error, but together they stay within five lines.
  LogWarnings(/*max_count=*/3);
  std::fputs(fmt::format("skiff: {}\n", Printable(WithFlagNames(cause))).c_str(), stderr);
  return 1;
}

// If a standard stream is closed, the next file to be opened would get its descriptor and receive
// the text meant for it. /dev/null takes the descriptor instead, read-only so that writes fail.
void OccupyClosedStreams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

int Main(Arguments words) {
  OccupyClosedStreams();
  // A closed pipe or a limit on file size then makes a write fail, instead of killing the process.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    Print(Execute(words));
    LogWarnings();
    return 0;
  } catch (const std::bad_alloc&) {
    return Refuse("out of memory");
  } catch (const std::exception& error) {
    return Refuse(error.what());
  }
}

}  // namespace
}  // namespace skiff::cli

int main(int argc, char** argv) {
  return skiff::cli::Main(std::vector<std::string>(argv + 1, argv + argc));
}
