// To add a command, describe it in a file of its own and list it in main.cc.

#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace skiff::cli {

// A flag that a command takes.
struct Flag {
  std::string_view usage;   // "png", or with a value "out=DIR"
  std::string_view help{};  // If empty, the help in the flag's definition is shown.

  std::string name() const { return std::string(usage.substr(0, usage.find('='))); }
};

using Arguments = std::span<const std::string>;

struct Command {
  std::string_view name;
  std::string_view usage;  // what follows the name
  std::string_view summary;
  std::string_view details{};
  std::string_view example;
  std::vector<Flag> flags;
  // Takes the positional arguments. It returns its standard output instead of printing it, so that
  // a failure never prints a partial report. Those that work through pictures print as they go.
  std::string (*execute)(Arguments);
};

Command OcrCommand();
Command PredictCommand();
Command RunCommand();
Command InspectCommand();
Command BenchCommand();
Command ConvertCommand();
Command GradCommand();
Command TrainCommand();
Command ServeCommand();
Command OpsCommand();

}  // namespace skiff::cli
