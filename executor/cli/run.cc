#include <algorithm>
#include <cmath>

#include "command.h"
#include "flags.h"
#include "framework/check.h"
#include "inputs.h"
#include "outputs.h"
#include "profile.h"
#include "reports.h"
#include "text.h"

namespace skiff::cli {
namespace {

constexpr size_t kPreviewLength = 8;

template <typename T>
std::string FirstValues(std::span<const T> values) {
  std::vector<std::string> words;
  for (const T value : values.first(std::min(values.size(), kPreviewLength))) {
    if constexpr (std::is_integral_v<T>) {
      words.push_back(fmt::format("{}", value));
    } else {
      words.push_back(fmt::format("{:.5g}", static_cast<double>(value)));
    }
  }
  if (values.size() > kPreviewLength) words.emplace_back("...");
  return Join(words, " ");
}

template <typename T>
std::string Statistics(std::span<const T> values) {
  double lowest = NAN;
  double highest = NAN;
  double sum = 0;
  int64_t not_finite = 0;
  for (const T element : values) {
    const auto value = static_cast<double>(element);
    lowest = std::fmin(lowest, value);
    highest = std::fmax(highest, value);
    sum += value;
    not_finite += std::isfinite(value) ? 0 : 1;
  }
  return fmt::format("min {:.5g}, mean {:.5g}, max {:.5g}{}", lowest,
                     sum / static_cast<double>(values.size()), highest,
                     not_finite > 0 ? fmt::format(", {} not finite", not_finite) : "");
}

std::string Describe(const Output& output) {
  const LoDTensor& tensor = output.tensor;
  std::string heading = fmt::format("{}: {}", Printable(output.name), ToString(tensor.meta()));
  if (!tensor.lod().empty()) heading += ", LoD " + ToString(tensor.lod());

  Rows lines;
  Visit(kTensorTypes, tensor.dtype(), [&]<typename T> {
    const std::span<const T> values = tensor.data<T>();
    if (!values.empty()) lines.push_back({FirstValues(values)});
    if (values.size() > kPreviewLength) lines.push_back({Statistics(values)});
  });
  if (!output.file.empty()) {
    std::string files = "wrote " + (std::filesystem::path(FLAGS_out) / output.file).string();
    if (!output.pictures.empty()) files += ", " + output.pictures.front();
    if (output.pictures.size() > 1) files += " to " + output.pictures.back();
    lines.push_back({files});
  }
  return heading + '\n' + Table(lines);
}

std::string Run(Arguments arguments) {
  if (FLAGS_png && FLAGS_out.empty()) Fail("--png needs --out=DIR");
  const auto [model, inputs] = LoadModelFromFlags(arguments);
  const std::vector<Feeds> feeds = ReadFeeds(inputs, model.inputs(), ValueOptionsFromFlags());
  if (feeds.size() > 1) Fail("run takes one shape for each input; bench takes several");

  std::vector<OpTiming> timings;
  const std::vector<LoDTensor> results =
      model.Run(feeds.front(), {.profile = FLAGS_profile.empty() ? nullptr : &timings});

  RunReport report;
  for (size_t i = 0; i < results.size(); ++i) {
    report.outputs.push_back({model.outputs()[i].name, results[i]});
  }
  if (!FLAGS_out.empty()) SaveOutputs(report.outputs, FLAGS_out, FLAGS_png);
  if (!FLAGS_profile.empty()) report.profile = SaveProfile(timings, FLAGS_profile);
  if (FLAGS_json) return ToJson(report);

  std::string text;
  for (const Output& output : report.outputs) text += Describe(output);
  return text + DescribeProfile(report.profile);
}

}  // namespace

Command RunCommand() {
  return {
      .name = "run",
      .usage = "MODEL INPUT...",
      .summary = "Runs a model once, and shows or saves its outputs.",
      .details = kInputHelp,
      .example = "skiff run detector x=page.png x:shape=1x3x640x640 --out=out --png",
      .flags = WithModelFlags(
          {{"out=DIR", "write a .npy file for each output"}, {"png"}, {"profile=FILE"}, {"json"}}),
      .execute = Run};
}

}  // namespace skiff::cli
