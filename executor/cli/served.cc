#include "served.h"

#include <algorithm>
#include <filesystem>

#include "flags.h"
#include "framework/check.h"
#include "logging.h"
#include "pictures/task_flags.h"
#include "text.h"

namespace skiff::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kOcrPrefix = "ocr:";

// A model and the arguments that give its weights.
struct ServedArguments {
  std::string name;  // empty if it has none yet
  std::vector<std::string> words;
};

bool NamesModel(const std::string& path) {
  try {
    FindModel(path);
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::vector<ServedArguments> GroupByModel(Arguments arguments) {
  std::vector<ServedArguments> models;
  for (const std::string& word : arguments) {
    // A path may hold '=' too. NAME=FILE that gives no model is a weight of the model before it.
    const size_t equals = NamesModel(word) ? std::string::npos : word.find('=');
    const std::string value = word.substr(equals + 1);
    if (equals == std::string::npos) {
      models.push_back({"", {word}});
    } else if (models.empty() || value.starts_with(kOcrPrefix) ||
               (!value.ends_with(".npy") && NamesModel(value))) {
      models.push_back({word.substr(0, equals), {value}});
    } else {
      models.back().words.push_back(word);
    }
  }
  return models;
}

// Resolves a link to the model's folder only once, so that the program, the weights and the
// toolkit's file come from the same folder even if the link changes meanwhile.
std::string InOneFolder(const fs::path& path) {
  std::error_code error;
  const fs::path resolved = fs::is_directory(path, error)
                                ? fs::canonical(path, error)
                                : fs::canonical(path.parent_path(), error) / path.filename();
  return error ? path : resolved;
}

// `took_pictures` outlasts a reload, which must not take the pictures from a model's clients.
serve::Served LoadServed(std::vector<std::string> words,
                         const std::shared_ptr<bool>& took_pictures) {
  words.front() = InOneFolder(words.front());
  const LoadedModel loaded = LoadModelFromFlags(words);
  if (!loaded.inputs.empty()) {
    Fail(
        "serve takes models and their weights, and no input such as \"{}\"; if that is a model, "
        "its path has none",
        loaded.inputs.front());
  }
  if (!FLAGS_fetch.empty() || (!*took_pictures && tasks::FindConfig(words.front()).empty()))
    return loaded.model;
  tasks::PredictorOptions options = PredictorOptionsFromFlags();
  options.load = [&](const fs::path& /*path*/, const ModelOptions& /*options*/) {
    return loaded.model;
  };
  try {
    tasks::Predictor predictor(words.front(), options);
    *took_pictures = true;
    return predictor;
  } catch (const Error& error) {
    if (*took_pictures) throw;
    Warn(Format("it takes tensors, but no pictures: {}", WithFlagNames(error.what())));
    return loaded.model;
  }
}

std::function<serve::Served()> OcrLoader(const tasks::OcrOptions& given) {
  return [given] {
    tasks::OcrOptions options = given;
    for (fs::path* path : {&options.det, &options.rec, &options.cls}) {
      if (!path->empty()) *path = InOneFolder(*path);
    }
    return tasks::Ocr(options);
  };
}

// From ocr:DET,REC[,CLS].
tasks::OcrOptions ParsePipeline(const std::string& word) {
  const std::vector<std::string_view> paths =
      Split(std::string_view(word).substr(kOcrPrefix.size()), ',');
  Require(paths.size() == 2 || paths.size() == 3, "\"{}\" is not ocr:DET,REC or ocr:DET,REC,CLS",
          word);
  tasks::OcrOptions options = OcrOptionsFromFlags();
  options.det = paths[0];
  options.rec = paths[1];
  options.cls = paths.size() == 3 ? paths[2] : "";
  options.alphabet.clear();  // That flag belongs to --rec.
  return options;
}

std::string DefaultName(const fs::path& model) {
  const fs::path path = fs::absolute(model).lexically_normal();
  if (std::error_code ignored; !fs::is_directory(path, ignored)) return path.stem();
  return (path.has_filename() ? path : path.parent_path()).filename();
}

}  // namespace

std::vector<serve::NamedModel> ServedFromFlags(Arguments arguments) {
  const std::vector<ServedArguments> given = GroupByModel(arguments);
  const bool has_ocr = std::ranges::any_of(std::array{"det", "rec", "cls", "alphabet"}, IsGiven);
  const size_t count = given.size() + (has_ocr ? 1 : 0);
  Require(count > 0, "a MODEL is needed, or --det and --rec");
  for (const char* flag : {"name", "fetch", "params", "startup"})
    Require(count == 1 || !IsGiven(flag), "--{} is for a server of one model", flag);

  std::vector<serve::NamedModel> models;
  for (const ServedArguments& model : given) {
    const std::string& path = model.words.front();
    const bool is_ocr = path.starts_with(kOcrPrefix) && !NamesModel(path);
    Require(!is_ocr || model.words.size() == 1, "\"{}\" names no model", model.words.back());
    Require(model.name.empty() || !IsGiven("name"), "give either NAME=MODEL or --name");
    const std::string name = !model.name.empty()                          ? model.name
                             : count == 1 && (!is_ocr || IsGiven("name")) ? FLAGS_name
                             : is_ocr                                     ? "ocr"
                                                                          : DefaultName(path);
    models.push_back(
        {name, is_ocr ? OcrLoader(ParsePipeline(path))
                      : std::bind_front(LoadServed, model.words, std::make_shared<bool>())});
  }
  if (has_ocr)
    models.push_back({IsGiven("name") ? FLAGS_name : "ocr", OcrLoader(OcrOptionsFromFlags())});
  return models;
}

}  // namespace skiff::cli
