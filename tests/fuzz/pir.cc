// Paddle 3's JSON. Changing bytes would mostly break the syntax, so this changes values too.

#include <nlohmann/json.hpp>
#include <random>
#include <vector>

#include "skiff/io.h"
#include "tests/fuzz/exercise.h"

void skiff::fuzz::Fuzz(std::string_view bytes) {
  if (bytes.starts_with('{')) Exercise(ParseProgram(bytes), bytes.size());
}

// NOLINTBEGIN(readability-identifier-naming): the names are libFuzzer's
extern "C" [[gnu::weak]] size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

extern "C" [[gnu::visibility("default")]] size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size,
                                                                         size_t most,
                                                                         unsigned seed) {
  using Json = nlohmann::json;
  std::minstd_rand random(seed);
  Json root = Json::parse(data, data + size, nullptr, /*allow_exceptions=*/false);
  if (root.is_discarded() || random() % 8 == 0) return LLVMFuzzerMutate(data, size, most);

  std::vector<Json*> values = {&root};
  for (size_t i = 0; i < values.size(); ++i) {
    if (!values[i]->is_structured()) continue;
    for (Json& item : *values[i]) values.push_back(&item);
  }
  Json& value = *values[random() % values.size()];
  if (value.is_number() && random() % 4 != 0) {
    value = random() % 4 == 0 ? Json(int64_t{1} << (random() % 63))
                              : Json(static_cast<int>(random() % 16) - 2);
  } else if (value.is_array() && !value.empty() && random() % 4 != 0) {
    const size_t at = random() % value.size();
    random() % 2 == 0 ? value.erase(at) : value.push_back(Json(value[at]));
  } else {
    const Json* other = &root;
    for (int tries = 0; tries < 8 && (tries == 0 || other->type() != value.type()); ++tries)
      other = values[random() % values.size()];
    value = Json(*other);
  }
  const std::string text = root.dump(-1, ' ', false, Json::error_handler_t::replace);
  return text.size() <= most ? text.copy(reinterpret_cast<char*>(data), most) : size;
}
// NOLINTEND(readability-identifier-naming)
