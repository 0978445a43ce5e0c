#include "executor/serve/json_string.h"

#include <nlohmann/json.hpp>

namespace skiff::serve {

std::string Quoted(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', /*ensure_ascii=*/false,
                                   nlohmann::json::error_handler_t::replace);
}

}  // namespace skiff::serve
