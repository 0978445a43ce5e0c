#include "executor/tune/label_file.h"

#include <algorithm>
#include <optional>
#include <string_view>

#include "executor/data/files.h"

namespace skiff::train {
namespace {

constexpr std::string_view kSeparators = "\t ,;";

struct Cells {
  int64_t line;
  std::string_view picture;
  char separator;
  std::string_view label;
};

std::string_view Stripped(std::string_view text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
  return text.substr(0, text.find_last_not_of(characters) + 1);
}

// Null unless the whole cell is in quotation marks, and each one inside is doubled.
std::optional<std::string> Unquoted(std::string_view cell) {
  if (cell.size() < 2 || cell.front() != '"' || cell.back() != '"') return std::nullopt;
  std::string text;
  for (size_t i = 1; i + 1 < cell.size(); ++i) {
    text += cell[i];
    if (cell[i] != '"') continue;
    ++i;
    if (i + 1 == cell.size() || cell[i] != '"') return std::nullopt;
  }
  return text;
}

// The first cell ends at a tab, or at an earlier separator that follows a picture's extension.
size_t EndOfPicture(std::string_view row) {
  const size_t tab = row.find('\t');
  const std::string_view before = row.substr(0, tab);
  for (size_t start = 0; start < before.size();) {
    const size_t end = std::min(before.find_first_of(kSeparators, start), before.size());
    if (HasPictureExtension(Stripped(before.substr(start, end - start), "\""))) return end;
    start = end + 1;
  }
  return tab != std::string_view::npos ? tab : std::min(row.find_first_of(kSeparators), row.size());
}

Cells SplitRow(int64_t line, std::string_view row) {
  const size_t end = EndOfPicture(row);
  const std::string_view rest = Stripped(row.substr(end), " ");
  const char separator = !rest.empty() && kSeparators.find(rest.front()) != std::string_view::npos
                             ? rest.front()
                             : ' ';
  std::string_view label = separator == ' ' ? rest : rest.substr(1);
  // A spreadsheet fills each row up with empty cells.
  label = label.substr(0, label.find_last_not_of(std::string{separator, ' '}) + 1);
  return {line, row.substr(0, end), separator, Stripped(label, " \t")};
}

// A label may really be in quotation marks. They are a spreadsheet's if some cell shows its rules,
// or else if they are around just the labels that have a comma, as Excel puts them.
bool IsFromSpreadsheet(std::span<const Cells> rows) {
  const auto shows_rules = [](const Cells& row) {
    const std::optional<std::string> text = Unquoted(row.label);
    return Unquoted(row.picture) || row.separator == ',' || row.separator == ';' ||
           (text && text->find('"') != std::string::npos);
  };
  const auto is_quoted_as_needed = [](const Cells& row) {
    return Unquoted(row.label) ? row.label.find(',') != std::string_view::npos
                               : row.label.find_first_of(",\"") == std::string_view::npos;
  };
  return std::ranges::any_of(rows, shows_rules) || std::ranges::all_of(rows, is_quoted_as_needed);
}

}  // namespace

std::vector<LabelRow> ParseLabelFile(std::span<const std::string> lines) {
  std::vector<Cells> rows;
  for (int64_t line = 0; const std::string& text : lines) {
    ++line;
    if (!Stripped(text, kSeparators).empty()) rows.push_back(SplitRow(line, Stripped(text, " ")));
  }
  const auto has_extension = [](const Cells& row) {
    return row.picture.find('.') != std::string_view::npos;
  };
  if (rows.size() > 1 && !has_extension(rows[0]) && has_extension(rows[1]))
    rows.erase(rows.begin());

  const bool unquotes = IsFromSpreadsheet(rows);
  const auto text_of = [&](std::string_view cell) {
    return (unquotes ? Unquoted(cell) : std::nullopt).value_or(std::string(cell));
  };
  std::vector<LabelRow> parsed;
  parsed.reserve(rows.size());
  for (const Cells& row : rows) {
    const bool has_more_cells =
        !Unquoted(row.label) &&
        row.label.find(row.separator == ' ' ? '\t' : row.separator) != std::string_view::npos;
    parsed.push_back({row.line, text_of(row.picture), text_of(row.label), has_more_cells});
  }
  return parsed;
}

}  // namespace skiff::train
