#include "proto/pir/syntax.h"

#include <algorithm>
#include <array>
#include <limits>
#include <nlohmann/json.hpp>
#include <optional>
#include <sstream>
#include <utility>

#include "framework/check.h"

namespace skiff::pir {
namespace {

using Json = nlohmann::json;

// Translating recurses once per level.
constexpr int kMaxNesting = 64;

struct ElementType {
  std::string_view as_type, as_attribute;
  int32_t number;
};

constexpr auto kElementTypes = std::to_array<ElementType>({
    {"0.t_bool", "bool", 0},
    {"0.t_i16", "int16", 1},
    {"0.t_i32", "int32", 2},
    {"0.t_i64", "int64", 3},
    {"0.t_f16", "float16", 4},
    {"0.t_f32", "float32", 5},
    {"0.t_f64", "float64", 6},
    {"0.t_ui8", "uint8", 20},
    {"0.t_i8", "int8", 21},
    {"0.t_bf16", "bfloat16", 22},
    {"0.t_c64", "complex64", 23},
    {"0.t_c128", "complex128", 24},
    {"0.t_f8e4m3fn", "float8_e4m3fn", 32},
    {"0.t_f8e5m2", "float8_e5m2", 33},
});

// By the version of the format, from 1 on: the first release that wrote it. Each version has
// widened some attributes or added some, and none has changed the meaning of a tag.
constexpr std::array<int64_t, 4> kPaddleVersions = {3'000'000, 3'001'000, 3'002'000, 3'003'000};

// The types of results that hold no tensor, such as an optional one that is left out.
constexpr std::array kEmptyTypes = {"NULL", "2.t_inlet", "2.t_outlet", "2.t_stack"};

[[noreturn]] void FailUnknown(std::string_view what, std::string_view tag) {
  Fail(ErrorKind::kUnsupported, "the {} \"{}\" is unknown", what, tag);
}

const std::string& KindOf(const Json& json) { return json.at("#").get_ref<const std::string&>(); }

const Json::array_t& ListOf(const Json& json) { return json.get_ref<const Json::array_t&>(); }

const Json::array_t& ListIn(const Json& json, const char* key) {
  static const Json::array_t kNone;
  return json.contains(key) ? ListOf(json[key]) : kNone;
}

// nlohmann's library would silently convert a fraction, or a number that is too large.
int64_t ReadInteger(const Json& json) {
  if (json.is_number_float() || (json.is_number_unsigned() && json.get<uint64_t>() > INT64_MAX)) {
    Fail(ErrorKind::kFormat, "it is a damaged program of Paddle 3: {} is not a 64-bit integer",
         json.dump());
  }
  return json.get<int64_t>();
}

Dims ReadIntegers(const Json& json) {
  Dims integers;
  for (const Json& item : ListOf(json)) integers.push_back(ReadInteger(item));
  return integers;
}

VarDesc ReadType(const Json& type) {
  VarDesc var;
  const std::string& kind = KindOf(type);
  if (std::ranges::count(kEmptyTypes, kind) > 0) return var;
  if (kind != "0.t_dtensor" && kind != "1.t_dense_tensor_array") FailUnknown("type tag", kind);
  const Json& fields = type.at("D");
  const auto* element =
      std::ranges::find(kElementTypes, KindOf(fields.at(0)), &ElementType::as_type);
  if (element == kElementTypes.end()) FailUnknown("type tag", KindOf(fields.at(0)));
  var.dtype = static_cast<DType>(element->number);
  var.dims = ReadIntegers(fields.at(1));
  if (kind != "0.t_dtensor") var.kind = VarKind::kTensorArray;
  return var;
}

Value ReadValue(const Json& json, const char* id_key) {
  Value value{ReadInteger(json.at(id_key))};
  const Json& type = json.at("TT");
  if (KindOf(type) != "0.t_vec") {
    value.items.push_back(ReadType(type));
  } else {
    for (const Json& item : ListIn(type, "D")) value.items.push_back(ReadType(item));
  }
  return value;
}

// JSON has no NaN or infinity, so those are words under another key.
double ReadReal(const Json& attribute) {
  if (!attribute.contains("VD")) return attribute.at("D").get<double>();
  const auto word = attribute["VD"].get<std::string>();
  if (!word.ends_with("INF")) return std::numeric_limits<double>::quiet_NaN();
  return (word.starts_with('-') ? -1 : 1) * std::numeric_limits<double>::infinity();
}

// Null for an attribute with no value, and for a place, on which no result depends.
std::optional<Attribute> ReadItem(const Json& attribute) {
  const std::string& kind = KindOf(attribute);
  if (kind == "0.a_f32" || kind == "0.a_f64") return ReadReal(attribute);
  if (kind == "0.a_i32" || kind == "0.a_i64" || kind == "0.a_index")
    return ReadInteger(attribute.at("D"));
  if (kind == "0.a_bool") return attribute.at("D").get<bool>();
  if (kind == "0.a_str" || kind == "1.a_layout") return attribute.at("D").get<std::string>();
  if (kind == "1.a_intarray") return ReadIntegers(attribute.at("D"));
  if (kind == "1.a_scalar") {
    const Json& number = attribute.at("D").at(1);
    if (number.is_boolean()) return number.get<bool>();
    return number.is_number_integer() ? Attribute(ReadInteger(number)) : number.get<double>();
  }
  if (kind == "1.a_place" || kind == "NULL") return std::nullopt;
  if (kind != "1.a_dtype") FailUnknown("tag", kind);
  const auto name = attribute.at("D").get<std::string>();
  const auto* element = std::ranges::find(kElementTypes, name, &ElementType::as_attribute);
  if (element != kElementTypes.end()) return int64_t{element->number};
  if (!name.starts_with("Undefined")) FailUnknown("element type", name);
  return int64_t{-1};
}

template <typename T>
std::optional<Attribute> ReadList(const Json::array_t& items) {
  std::vector<T> list;
  for (const Json& item : items) {
    const std::optional<Attribute> value = ReadItem(item);
    if (!value || !std::holds_alternative<T>(*value)) return std::nullopt;
    list.push_back(std::get<T>(*value));
  }
  return list;
}

std::optional<Attribute> ReadAttribute(const Json& attribute) {
  if (KindOf(attribute) != "0.a_array") return ReadItem(attribute);
  for (const auto read :
       {ReadList<int64_t>, ReadList<double>, ReadList<bool>, ReadList<std::string>}) {
    if (std::optional<Attribute> list = read(ListIn(attribute, "D"))) return list;
  }
  Fail(ErrorKind::kUnsupported, "its items are not all integers, floats, booleans or strings");
}

// Replaces the dialect's number, which files use, by its name. The operators of oneDNN's dialect,
// which Paddle's passes leave in an optimised model, mean the same as Paddle's own.
std::string FullName(const std::string& name) {
  constexpr std::string_view kOneDnn = "onednn_op.";
  if (name.starts_with(kOneDnn)) return "pd_op." + name.substr(kOneDnn.size());
  constexpr std::array kDialects = {"builtin", "pd_op", "cf", "custom_op", "pd_dist"};
  const auto dialect = static_cast<size_t>(name[0] - '0');
  return name.find('.') == 1 && dialect < kDialects.size() ? kDialects[dialect] + name.substr(1)
                                                           : name;
}

// Weights have a short form of their own, with their attributes by position.
Op ReadWeight(const Json& json) {
  Op op{.name = "builtin.parameter",
        .results = {ReadValue(json.at("O"), "%")},
        .attrs = {{"name", json.at("A").at(3).get<std::string>()}}};
  for (VarDesc& var : op.results.front().items) {
    // The state of an rnn's dropout is listed as a weight, but is not saved.
    var.persistable = !json.contains("OA") || json["OA"].at(0) == 1;
    var.stop_gradient = json.contains("OA") && json["OA"].at(1) == 1;
  }
  return op;
}

Block ReadOnlyBlock(const Json& region, int depth);

Op ReadOp(const Json& json, int depth) {
  if (KindOf(json) == "p") return ReadWeight(json);
  Op op{FullName(KindOf(json))};
  for (const Json& operand : ListIn(json, "I")) op.operands.push_back(ReadInteger(operand.at("%")));
  for (const Json& result : ListIn(json, "O")) op.results.push_back(ReadValue(result, "%"));
  for (const Json& attribute : ListIn(json, "A")) {
    const auto name = attribute.at("N").get<std::string>();
    if (name == "stop_gradient" || name == "persistable" || name == "struct_name") continue;
    try {
      if (std::optional<Attribute> value = ReadAttribute(attribute.at("AT")))
        op.attrs.push_back({name, *std::move(value)});
    } catch (const Error& error) {
      throw error.In(Format("{}: attribute {}", op.name, name));
    }
  }
  for (const Json& region : ListIn(json, "regions"))
    op.blocks.push_back(ReadOnlyBlock(region, depth + 1));
  return op;
}

Block ReadOnlyBlock(const Json& region, int depth) {
  if (depth > kMaxNesting) Fail(ErrorKind::kFormat, "blocks nest more than {} deep", kMaxNesting);
  Block block;
  const Json::array_t& blocks = ListIn(region, "blocks");
  if (blocks.size() > 1) Fail(ErrorKind::kUnsupported, "a region has {} blocks", blocks.size());
  if (blocks.empty()) return block;
  for (const Json& argument : ListIn(blocks[0], "args"))
    block.arguments.push_back(ReadValue(argument, "#"));
  for (const Json& op : ListIn(blocks[0], "ops")) block.ops.push_back(ReadOp(op, depth));
  return block;
}

// Returns the message without the prefix "[json.exception.parse_error.101] ", and without the text
// that it quotes from the file.
std::string_view Reason(const Json::exception& error) {
  std::string_view text = error.what();
  text.remove_prefix(text.find(' ') + 1);
  return text.substr(0, text.find("; last read"));
}

}  // namespace

const Attribute& AttrOf(const Op& op, std::string_view name) {
  const auto found = std::ranges::find(op.attrs, name, &AttrDesc::name);
  if (found == op.attrs.end()) Fail(ErrorKind::kFormat, "attribute {} is missing", name);
  return found->value;
}

Module ParseJson(std::string_view text) {
  try {
    Json parsed;
    std::istringstream stream{std::string(text)};
    stream >> parsed;
    const Json& json = parsed;
    if (!(stream >> std::ws).eof())
      Fail(ErrorKind::kFormat, "it is a damaged program of Paddle 3: text follows its end");
    if (!json.contains("base_code") || json["base_code"].at("magic").get<std::string>() != "pir")
      Fail(ErrorKind::kFormat, "it is JSON, but not a program of Paddle 3");
    const int64_t version = ReadInteger(json["base_code"].at("version"));
    if (version < 1 || version > std::ssize(kPaddleVersions)) {
      Fail(ErrorKind::kUnsupported,
           "it has version {} of Paddle's JSON format, and skiff reads versions 1 to {}", version,
           kPaddleVersions.size());
    }
    return {ReadOnlyBlock(json.at("program").at("regions").at(0), 0),
            kPaddleVersions[static_cast<size_t>(version - 1)]};
  } catch (const Json::exception& error) {
    Fail(ErrorKind::kFormat, "it is a damaged program of Paddle 3: {}", Reason(error));
  }
}

}  // namespace skiff::pir
