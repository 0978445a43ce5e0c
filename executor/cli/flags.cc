#include "flags.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "executor/data/text.h"
#include "framework/check.h"
#include "skiff/op_library.h"
#include "skiff/options.h"
#include "skiff/tasks/picture.h"
#include "text.h"

DEFINE_string(alphabet, "",
              "the recogniser's characters, one on each line, if they are not beside it");
DEFINE_bool(augment, true, "false shows each picture just as it is");
DEFINE_uint32(batch_size, 32, "samples per step; an epoch's last batch may be smaller");
DEFINE_bool(batch_tensors, false,
            "batch requests of tensors too; only for models whose rows are independent");
DEFINE_uint32(checkpoint_every, 0, "steps between checkpoints; 0 is about a minute");
DEFINE_double(clip_norm, 0, "bounds the L2 norm of all gradients together; 0 is no bound");
DEFINE_string(cls, "",
              "a classifier of the direction of lines; upside-down pages work without one");
DEFINE_string(config, "", "the toolkit's YAML file, if it is not beside the model");
DEFINE_string(data, "", "a label file, or a folder with a subfolder of pictures for each class");
DEFINE_string(det, "", "the text detector");
DEFINE_double(det_scale, 0, "the scale at which the detector sees a picture; 0 chooses one");
DEFINE_string(dot, "", "draw the graph in Graphviz's language");
DEFINE_uint32(epochs, 1, "passes over the data, counting those before --resume");
DEFINE_string(fetch, "", "the variables to compute, in place of the program's outputs");
DEFINE_string(freeze, "",
              "do not train the weights that match; * is any text, and commas separate patterns");
DEFINE_string(host, "127.0.0.1", "the address to listen on; 0.0.0.0 is all");
DEFINE_bool(json, false, "print one JSON object, and nothing else");
DEFINE_string(labels, "", "a text file with one label on each line, or a recogniser's alphabet");
DEFINE_int64(loop_limit, skiff::Options().loop_limit,
             "the maximum number of loop iterations in one run");
DEFINE_string(loss, "", "a variable, or mse or cross_entropy between the first output and label");
DEFINE_double(lr, 0.001, "the learning rate; for weights from a file, 0.00001 unless given");
DEFINE_bool(markdown, false, "print the schemas as a Markdown page");
DEFINE_uint32(max_batch, 8, "the most requests that share a run; 1 is no batching");
DEFINE_uint32(max_body_mb, 64, "the largest request, in MiB");
DEFINE_int64(max_pixels, skiff::tasks::kDefaultMaxPixels, "a larger picture is refused");
DEFINE_string(mean, "", "with --task: is subtracted from pixels that run from 0 to 1");
DEFINE_uint32(memory_limit_mb, 0,
              "the memory limit of one run, in MiB; 0 derives it from the model and the machine");
DEFINE_double(min_score, 0.5, "a line that is read with a lower score is dropped");
DEFINE_string(name, "model", "the model's name in routes");
DEFINE_string(of, "", "the variables to differentiate");
DEFINE_string(ops, "", "shared libraries with operators of your own; commas separate them");
DEFINE_bool(optimized, false, "count and draw the operators that are left after the passes");
DEFINE_string(optimizer, "adam", "sgd, momentum, adam or adamw");
DEFINE_string(order, "", "with --task: the model's channel order, rgb or bgr");
DEFINE_string(out, "", "where to write");
DEFINE_string(params, "", "a weights file or folder, in place of the model's own");
DEFINE_string(place, "cpu", "where to run: cpu, cuda or cuda:N");
DEFINE_bool(png, false, "with --out, also draw the outputs of shape [N, 1 or 3, H, W]");
DEFINE_uint32(port, 8000, "the port to listen on; 0 picks a free one");
DEFINE_string(precision, "float32", "float32; or for speed, int16 on the CPU or float16 on a GPU");
DEFINE_string(profile, "", "write a Chrome trace, and report the time by operator");
DEFINE_uint32(queue, 64, "requests that may wait; any more get 503");
DEFINE_bool(random_weights, false, "fill absent weights with seeded values");
DEFINE_string(rec, "", "the text recogniser");
DEFINE_bool(reference, false, "use no passes and no tuned kernels");
DEFINE_bool(resume, false,
            "continue from the checkpoint in --out, with its inputs and flags unless given");
DEFINE_uint32(runs, 50, "timed runs");
DEFINE_uint32(seed, 0, "the seed of random inputs, weights and operators");
DEFINE_bool(shuffle, true, "false keeps the samples in their order");
DEFINE_string(size, "",
              "with --task: the size to stretch a picture to; by default, what the model declares");
DEFINE_string(startup, "", "a program that fills the weights that have no file");
DEFINE_string(std, "", "with --task: then divides them");
DEFINE_string(task, "", "for a model with no YAML file: classes, boxes, mask, text or text_boxes");
DEFINE_bool(tf32, false, "on a GPU, let products and convolutions use TF32 tensor cores");
DEFINE_int32(threads, 0, "threads per run; 0 is all that the process may use");
DEFINE_string(threshold, "",
              "the score that a box or a class must exceed; by default, the toolkit's");
DEFINE_uint32(timeout_ms, 60000, "how long a request may wait and run before it gets 504");
DEFINE_string(top_k, "", "the number of classes; by default, the toolkit's or 5");
DEFINE_string(unfreeze, "",
              "train the weights that match, although the model marks them as frozen");
DEFINE_string(val, "", "the same for validation; by default, a tenth of --data");
DEFINE_uint32(warmup, 3, "untimed runs of each shape");
DEFINE_double(weight_decay, 0, "pulls the weights towards 0; for adamw, 0.01 unless given");
DEFINE_uint32(workers, 0, "requests that run at once; 0 is the CPUs divided by --threads");
DEFINE_string(wrt, "", "the variables to differentiate with respect to");

namespace skiff::cli {
namespace {

// What the libraries' messages say, and what a user of the command must give instead.
constexpr auto kFlagNames = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"DataSetOptions::batch_size", "--batch_size"},
    {"FineTuneOptions::batch_size", "--batch_size"},
    {"FineTuneOptions::epochs", "--epochs"},
    {"FineTuneOptions::labels", "--labels"},
    {"NormalizeOptions::mean", "mean"},
    {"NormalizeOptions::stddev", "std"},
    {"ObjectiveOptions::freeze", "--freeze"},
    {"ObjectiveOptions::loss", "--loss"},
    {"ObjectiveOptions::unfreeze", "--unfreeze"},
    {"OcrOptions::alphabet", "--alphabet"},
    {"OcrOptions::cls", "--cls"},
    {"OcrOptions::det", "--det"},
    {"OcrOptions::min_score", "--min_score"},
    {"OcrOptions::rec", "--rec"},
    {"OcrOptions::scale", "--det_scale"},
    {"Options::loop_limit", "--loop_limit"},
    {"Options::memory_limit", "--memory_limit_mb"},
    {"PictureOptions::max_pixels", "--max_pixels"},
    {"PredictorOptions::config", "--config"},
    {"PredictorOptions::labels", "--labels"},
    {"PredictorOptions::preprocessing",
     "--task=classes, boxes, mask, text or text_boxes, and as it needs them --size=WxH, "
     "--mean=A,B,C, --std=A,B,C, --order=bgr and --labels=FILE"},
    {"PredictorOptions::threshold", "--threshold"},
    {"PredictorOptions::top_k", "--top_k"},
    {"Preprocessing::mean", "--mean"},
    {"Preprocessing::stddev", "--std"},
    {"Preprocessing::task", "--task"},
    {"RunFolderOptions::path", "--out"},
    {"RunFolderOptions::resume", "--resume"},
    {"ServerOptions::max_batch", "--max_batch"},
    {"ServerOptions::max_pixels", "--max_pixels"},
    {"ServerOptions::max_body_bytes", "--max_body_mb"},
    {"ServerOptions::model_name", "--name"},
    {"ServerOptions::timeout", "--timeout_ms"},
    // These two are from the hints for a file that is given in place of a model.
    {"Trainer::Restore and Export", "`skiff train --resume`"},
    {"one of the Feeds of a run", "NAME=FILE, after the model"},
});

// Returns the command's own flags, and those that every command takes.
std::vector<Flag> FlagsOf(const Command& command) {
  std::vector<Flag> flags = command.flags;
  flags.push_back({"ops=LIBRARY.so"});
  flags.push_back({"v=N", "1 shows the library's debug log"});
  flags.push_back({"log_dir=DIR", "keep the log in files too"});
  return flags;
}

gflags::CommandLineFlagInfo InfoOf(const Flag& flag) {
  return gflags::GetCommandLineFlagInfoOrDie(flag.name().c_str());
}

// `spelling` is as typed, up to any "=": gflags allows one dash or two, and dashes for underscores.
Flag FindFlag(const Command& command, const std::string& spelling) {
  std::string name = spelling.substr(spelling.starts_with("--") ? 2 : 1);
  std::ranges::replace(name, '-', '_');
  std::vector<std::string> valid;
  for (const Flag& flag : FlagsOf(command)) {
    if (flag.name() == name) return flag;
    valid.push_back("--" + flag.name());
  }
  Fail("{} has no flag {}; it takes {}", command.name, spelling, Join(valid));
}

void SetFlag(const Flag& flag, const std::string& value) {
  if (value.empty()) Fail("--{} needs a value", flag.name());
  if (!gflags::SetCommandLineOption(flag.name().c_str(), value.c_str()).empty()) return;
  const std::string type = InfoOf(flag).type;
  Fail("--{} is \"{}\", expected {}", flag.name(), value,
       type == "bool" ? "true or false" : "a number of type " + type);
}

}  // namespace

std::vector<std::string> ParseFlags(const Command& command, Arguments words) {
  std::vector<std::string> positional;
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (*word == "--") {
      positional.insert(positional.end(), word + 1, words.end());
      break;
    }
    if (!word->starts_with('-')) {
      positional.push_back(*word);
      continue;
    }
    const size_t equals = word->find('=');
    const Flag flag = FindFlag(command, word->substr(0, equals));
    if (equals != std::string::npos) {
      SetFlag(flag, word->substr(equals + 1));
    } else if (InfoOf(flag).type == "bool") {
      SetFlag(flag, "true");
    } else {
      const bool value_follows = word + 1 != words.end() && !word[1].starts_with("--");
      SetFlag(flag, value_follows ? *++word : "");
    }
  }
  return positional;
}

bool IsGiven(const char* flag) { return !gflags::GetCommandLineFlagInfoOrDie(flag).is_default; }

std::string FlagValue(const char* flag) {
  return gflags::GetCommandLineFlagInfoOrDie(flag).current_value;
}

bool SetFlagDefault(const char* flag, const std::string& value) {
  return !gflags::SetCommandLineOptionWithMode(flag, value.c_str(), gflags::SET_FLAGS_DEFAULT)
              .empty();
}

std::string DescribeFlags(const Command& command) {
  Rows rows;
  for (const Flag& flag : FlagsOf(command)) {
    const gflags::CommandLineFlagInfo info = InfoOf(flag);
    std::string help = flag.help.empty() ? info.description : std::string(flag.help);
    if (info.type != "bool" && !info.default_value.empty() &&
        help.find("the default is") == std::string::npos) {
      help += fmt::format(" (default {})", info.default_value);
    }
    rows.push_back({fmt::format("--{}", flag.usage), help});
  }
  return Table(rows);
}

std::string WithFlagNames(std::string message) {
  for (const auto& [option, flag] : kFlagNames) {
    // Only the last mention is replaced. An earlier one is part of a name that the message quotes.
    if (const size_t at = message.rfind(option); at != std::string::npos)
      message.replace(at, option.size(), flag);
  }
  return message;
}

const OpRegistry& OpsFromFlags() {
  static const OpRegistry& ops = *Within("--ops", [] {
    std::vector<std::string_view> files = Split(FLAGS_ops, ',');
    std::erase(files, "");
    return &LoadOps(std::vector<std::filesystem::path>(files.begin(), files.end()));
  });
  return ops;
}

Place PlaceFromFlags() {
  return Within("--place", [] { return ParsePlace(FLAGS_place); });
}

Options ExecutionFromFlags() {
  if (FLAGS_threads < 0) Fail("--threads is {}, expected at least 0", FLAGS_threads);
  Options execution = FLAGS_reference ? Options::Reference() : Options{};
  execution.threads = FLAGS_threads;
  execution.seed = FLAGS_seed;
  execution.ops = &OpsFromFlags();
  execution.memory_limit = int64_t{FLAGS_memory_limit_mb} << 20;
  execution.loop_limit = FLAGS_loop_limit;
  execution.allow_tf32 = FLAGS_tf32;
  execution.precision = Within("--precision", [] { return ParsePrecision(FLAGS_precision); });
  return execution;
}

ModelOptions OptionsFromFlags(const Program& program) {
  return {PlaceFromFlags(), ParseNames("fetch", FLAGS_fetch, program), ExecutionFromFlags()};
}

ValueOptions ValueOptionsFromFlags() {
  return {.seed = FLAGS_seed, .limit = {.bytes = int64_t{FLAGS_memory_limit_mb} << 20}};
}

std::optional<ValueOptions> RandomWeightsFromFlags() {
  return FLAGS_random_weights ? std::optional(ValueOptionsFromFlags()) : std::nullopt;
}

ModelSource OpenModelFromFlags(Arguments arguments, InfoFile info) {
  ModelSource source = OpenModel(arguments, FLAGS_params, info);
  if (FLAGS_startup.empty()) return source;
  source.initial_weights = Within("--startup", [&] {
    return RunStartup(LoadStartup(FLAGS_startup, source.program), source.program,
                      {.threads = 1,
                       .memory_limit = int64_t{FLAGS_memory_limit_mb} << 20,
                       .seed = FLAGS_seed,
                       .ops = &OpsFromFlags()});
  });
  return source;
}

LoadedModel LoadModelFromFlags(Arguments arguments) {
  const ModelSource source = OpenModelFromFlags(arguments);
  return {LoadModel(source, OptionsFromFlags(source.program), RandomWeightsFromFlags()),
          source.arguments};
}

std::vector<Flag> WithModelFlags(std::vector<Flag> own) {
  for (const char* usage :
       {"fetch=A,B", "params=FILE", "startup=FILE", "random_weights", "seed=N", "place=PLACE",
        "precision=P", "tf32", "threads=N", "memory_limit_mb=N", "loop_limit=N", "reference"}) {
    own.push_back({usage});
  }
  return own;
}

SaveOptions SaveOptionsFromFlags() {
  return {.program_file = FLAGS_out,
          .ops = &OpsFromFlags(),
          .startup_file = FLAGS_startup,
          .has_params = !FLAGS_params.empty(),
          .random_weights = RandomWeightsFromFlags()};
}

std::vector<Flag> WithSavingFlags(std::vector<Flag> own) {
  own.insert(own.end(),
             {{"out=FILE", "NAME.pbtxt or NAME.pdmodel; the weights go to NAME.pdiparams"},
              {"params=FILE"},
              {"startup=FILE"},
              {"random_weights"},
              {"seed=N", "the seed of the random weights, and of --startup"},
              {"memory_limit_mb=N", "the limit for the random weights, in MiB; 0 is 1024"},
              {"json"}});
  return own;
}

}  // namespace skiff::cli
