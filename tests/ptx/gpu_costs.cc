// Counts what a run would cost a GPU, by interpreting its kernels on the test device. It prints the
// figures of docs/cuda.md#costs.
//
//   gpu_costs [MODEL=1x3x48x320]...

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "skiff/op_test.h"
#include "skiff/skiff.h"
#include "tests/op_test/test_device.h"
#include "tests/ptx/library_kernels.h"

namespace skiff {
namespace {

using op_test::RandomTensor;

class Meter {
 public:
  Meter() {
    ptx::InterpretLaunches([this](const std::string& /*kernel*/, ptx::Cost cost) {
      total_.bytes_moved += cost.bytes_moved;
      total_.longest_thread = std::max(total_.longest_thread, cost.longest_thread);
    });
    fmt::print("| run | launches | library calls | waits | MB moved | longest thread |\n");
  }

  Place place() const { return device_.place(); }

  // Prints the costs of a first run, without those of loading the model.
  void Measure(const std::string& name, const Model& model, const Feeds& feeds) {
    total_ = {};
    auto& counts = device_.counts;
    counts.launches = counts.library_calls = counts.waits = 0;
    model.Run(feeds);
    fmt::print("| {} | {} | {} | {} | {:.1f} | {} |\n", name, counts.launches.load(),
               counts.library_calls.load(), counts.waits.load(),
               static_cast<double>(total_.bytes_moved) / 1e6, total_.longest_thread);
  }

  // With `is_gradient`, only the gradient for the first input is fetched.
  void Measure(const std::string& type, const std::vector<op_test::SlotValue>& inputs,
               const std::vector<AttrDesc>& attrs = {}, bool is_gradient = false) {
    Program main, startup;
    Builder net(main, startup);
    OpDesc op{.type = type, .attrs = attrs};
    Feeds feeds;
    for (const auto& [slot, tensor] : inputs) {
      op.inputs.push_back(
          {slot, {net.Data(slot, tensor.dims(), {tensor.dtype(), tensor.lod().levels()})}});
      feeds[slot] = tensor;
    }
    const std::vector<Variable> outputs = net.Append(op);
    const Variable result =
        is_gradient ? Gradients({outputs[0]}, {net.Var(inputs[0].slot)})[0] : outputs.back();
    Measure(fmt::format("`{}` of {}{}", type, ToString(inputs[0].tensor.meta().shape),
                        is_gradient ? ", with its gradient" : ""),
            Model(main, {}, {place(), {result}}), feeds);
  }

 private:
  op_test::TestDevice& device_ = op_test::TestDevice::Add();
  ptx::Cost total_;
};

void MeasureOperators(Meter& meter) {
  const auto floats = [](const Dims& dims) { return RandomTensor(DType::kFloat32, dims); };
  meter.Measure("reduce_max", {{"X", floats({1'000'000})}}, {{"reduce_all", true}});
  meter.Measure("cumsum", {{"X", floats({100'000})}});
  meter.Measure("log_softmax", {{"X", floats({64, 6625})}});
  meter.Measure("arg_max", {{"X", floats({40, 6625})}}, {{"axis", 1}});
  meter.Measure("softmax_with_cross_entropy",
                {{"Logits", floats({64, 6625})},
                 {"Label", RandomTensor(DType::kInt64, {64, 1}, 0, 0, 6624)}});

  // Two images have 256 boxes each, of 7 to 28 pixels a side.
  const LoDTensor boxes =
      op_test::Tabulate(DType::kFloat32, {512, 4}, [](const Dims& i) {
        const int64_t corner = i[0] * (i[1] % 2 == 0 ? 13 : 21) % 34;
        return i[1] < 2 ? corner : corner + 7 * (1 + (i[0] >> (2 * (i[1] % 2))) % 4) - 1;
      }).WithLengths({256, 256});
  std::vector<AttrDesc> bins = {{"pooled_height", 7}, {"pooled_width", 7}};
  meter.Measure("roi_pool", {{"X", floats({2, 256, 64, 64})}, {"ROIs", boxes}}, bins, true);
  bins.push_back({"output_channels", 10});
  meter.Measure("psroi_pool", {{"X", floats({2, 490, 64, 64})}, {"ROIs", boxes}}, bins, true);
}

void MeasureModel(Meter& meter, const std::string& argument) {
  std::istringstream words(argument);
  std::string path;
  std::getline(words, path, '=');
  Dims dims;
  for (std::string extent; std::getline(words, extent, 'x');) dims.push_back(std::stol(extent));
  const Model model = Model::Load(path, {.place = meter.place()});
  meter.Measure(argument, model,
                {{model.inputs().at(0).name, RandomTensor(DType::kFloat32, dims)}});
}

}  // namespace
}  // namespace skiff

int main(int argc, char** argv) {
  skiff::Meter meter;
  if (argc == 1) skiff::MeasureOperators(meter);
  for (const char* argument : std::span(argv, argc).subspan(1))
    skiff::MeasureModel(meter, argument);
}
