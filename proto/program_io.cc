#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <charconv>
#include <climits>
#include <cstdlib>
#include <unordered_map>
#include <utility>

#include "framework/check.h"
#include "proto/convert.h"
#include "proto/file.h"
#include "proto/frozen_weights.h"
#include "proto/lookalike.h"
#include "proto/pir/translate.h"
#include "skiff/io.h"

namespace skiff {
namespace {

using google::protobuf::TextFormat;

class FirstError final : public google::protobuf::io::ErrorCollector {
 public:
  void AddError(int line, int column, const std::string& message) override {
    if (!text_.empty()) return;
    text_ = line < 0 ? message : Format("line {}, column {}: {}", line + 1, column + 1, message);
  }

  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

// A binary program never looks like text, because its first tags and numbers are control
// characters. A control character later in a text is left for the parser to report.
bool IsText(std::string_view bytes) {
  return std::ranges::none_of(bytes.substr(0, 16),
                              [](unsigned char c) { return c < '\t' || (c > '\r' && c < ' '); });
}

// Protobuf names a missing required field but not its line and column, so this finds those.
void RequireWhole(const google::protobuf::Message& message, const TextFormat::ParseInfoTree& places,
                  TextFormat::ParseLocation place) {
  if (message.IsInitialized()) return;
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const google::protobuf::FieldDescriptor* field : fields) {
    if (field->message_type() == nullptr) continue;
    const bool is_list = field->is_repeated();
    for (int i = is_list ? 0 : -1; i < (is_list ? reflection.FieldSize(message, field) : 0); ++i) {
      // Items that share one pair of square brackets have no location of their own.
      const TextFormat::ParseLocation own = places.GetLocation(field, i);
      RequireWhole(is_list ? reflection.GetRepeatedMessage(message, field, i)
                           : reflection.GetMessage(message, field),
                   *places.GetTreeForNested(field, i), own.line < 0 ? place : own);
    }
  }
  Fail(ErrorKind::kFormat, "line {}, column {}: this lacks the required fields: {}", place.line + 1,
       place.column + 1, message.InitializationErrorString());
}

void ParseText(std::string_view text, wire::ProgramDesc& message) {
  FirstError error;
  TextFormat::Parser parser;
  TextFormat::ParseInfoTree places;
  parser.RecordErrorsTo(&error);
  parser.WriteLocationsTo(&places);
  parser.AllowPartialMessage(true);
  // Protobuf does not end a comment at a lone carriage return.
  std::string lines(text);
  for (size_t i = 0; i < lines.size(); ++i) {
    if (lines[i] == '\r' && lines[i + 1] != '\n') lines[i] = '\n';
  }
  if (!parser.ParseFromString(lines, &message)) {
    Fail(ErrorKind::kFormat, "{}", error.text());
  }
  RequireWhole(message, places, {0, 0});
}

void ParseBinary(std::string_view bytes, wire::ProgramDesc& message) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    Fail(ErrorKind::kFormat, "it is UTF-16 text; save it as UTF-8");
  }
  if (bytes.starts_with(std::string_view("\0\0\0\0", 4))) {
    Fail(ErrorKind::kFormat, "it holds weights, not a program; are the two paths swapped?");
  }
  // Parsing "partially" keeps protobuf from printing what is missing.
  if (bytes.size() > INT_MAX ||
      !message.ParsePartialFromArray(bytes.data(), static_cast<int>(bytes.size())) ||
      !message.IsInitialized()) {
    Fail(ErrorKind::kFormat, "it is not a Paddle program, or is cut short or damaged");
  }
}

// Paddle's passes may write an attribute twice, and Paddle reads the last. In a text, which a
// person wrote, that stays an error.
void DropOverriddenAttrs(ProgramDesc& program) {
  std::unordered_map<std::string, int> counts;
  for (BlockDesc& block : program.blocks) {
    for (OpDesc& op : block.ops) {
      for (const AttrDesc& attr : op.attrs) ++counts[attr.name];
      std::erase_if(op.attrs, [&](const AttrDesc& attr) { return --counts[attr.name] > 0; });
    }
  }
}

// Real programs have a few megabytes. Parsed, one can take a hundred times its size.
uintmax_t MaxProgramMiB() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): it is safe unless the host changes its environment
  const char* setting = std::getenv("SKIFF_MAX_PROGRAM_MB");
  if (setting == nullptr) return 128;
  const std::string_view text = setting;
  uint32_t max_mib = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), max_mib);
  Require(error == std::errc() && end == text.end(),
          "SKIFF_MAX_PROGRAM_MB is \"{}\", expected a whole number", text);
  return max_mib;
}

Program ReadProgramFile(const std::filesystem::path& file) {
  const uintmax_t max_mib = MaxProgramMiB();
  const std::optional<std::string> bytes = ReadFileUpTo(file, max_mib << 20);
  try {
    if (bytes) return ParseProgram(*bytes);
    std::string start(512, '\0');
    if (std::filesystem::is_regular_file(file))
      OpenFile(file).read(start.data(), std::ssize(start));
    RefuseLookalike(start);
    Fail(ErrorKind::kMemory,
         "it has more than {} MiB, which is the limit for a program; if it is one, "
         "raise that with the environment variable SKIFF_MAX_PROGRAM_MB",
         max_mib);
  } catch (const Error& error) {
    throw error.In(file.string());
  }
}

}  // namespace

Program ParseProgram(std::string_view bytes) {
  if (bytes.empty()) Fail(ErrorKind::kFormat, "it is empty");
  RefuseLookalike(bytes);
  const bool is_text = IsText(bytes);
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (is_text && bytes.starts_with(kByteOrderMark)) bytes.remove_prefix(kByteOrderMark.size());
  const size_t first = bytes.find_first_not_of(" \t\r\n");
  if (is_text && first != std::string_view::npos && bytes[first] == '{')
    return Program(pir::Translate(pir::ParseJson(bytes)));
  google::protobuf::Arena arena;  // A program is tens of thousands of small messages.
  wire::ProgramDesc& message = *google::protobuf::Arena::CreateMessage<wire::ProgramDesc>(&arena);
  (is_text ? ParseText : ParseBinary)(bytes, message);
  if (message.blocks().empty()) Fail(ErrorKind::kFormat, "it has no block, so it is not a program");
  ProgramDesc desc = FromWire(message);
  if (!is_text) DropOverriddenAttrs(desc);
  return Program(std::move(desc));
}

Program LoadProgram(const std::filesystem::path& file, InfoFile info) {
  Program program = ReadProgramFile(file);
  // Paddle 3 writes no such file, so one beside its program is left from an earlier export.
  if (info == InfoFile::kRead && !HasExtension(file, ".json")) ApplyInfoFile(file, program);
  return program;
}

Program LoadProgram(const std::filesystem::path& file) {
  return LoadProgram(file, InfoFile::kRead);
}

std::string SerializeProgram(const Program& program, ProgramFormat format) {
  const wire::ProgramDesc message = ToWire(program.desc());
  if (format == ProgramFormat::kBinary) return message.SerializePartialAsString();

  TextFormat::Printer printer;
  printer.SetHideUnknownFields(true);  // The parser could not read them back.
  printer.SetUseUtf8StringEscaping(true);
  std::string text;
  printer.PrintToString(message, &text);
  return text;
}

void SaveProgram(const Program& program, const std::filesystem::path& file) {
  const bool text = HasExtension(file, ".pbtxt");
  const std::string bytes =
      SerializeProgram(program, text ? ProgramFormat::kText : ProgramFormat::kBinary);
  ReplaceFile(file, [&](std::ostream& out) { out << bytes; });
}

}  // namespace skiff
