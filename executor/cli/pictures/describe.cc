#include "pictures/describe.h"

#include "framework/check.h"
#include "text.h"

namespace skiff::cli {
namespace {

struct PlainText {
  std::string operator()(const std::vector<tasks::Class>& classes) const {
    Rows rows;
    for (const tasks::Class& item : classes)
      rows.push_back({Format("{:.4f}", item.score), item.label});
    return rows.empty() ? "  no classes\n" : Table(rows);
  }

  std::string operator()(const std::vector<tasks::Box>& boxes) const {
    Rows rows;
    for (const tasks::Box& box : boxes) {
      const auto [left, top, right, bottom] = Bounds(box.corners);
      rows.push_back({Format("{:.4f}", box.score),
                      Format("({:.0f}, {:.0f}) to ({:.0f}, {:.0f})", left, top, right, bottom),
                      box.label});
    }
    return rows.empty() ? "  no boxes\n" : Table(rows);
  }

  std::string operator()(const tasks::Mask& mask) const {
    Rows rows;
    for (const tasks::Class& item : mask.classes) {
      const bool has_label = item.label != std::to_string(item.id);
      rows.push_back({Format("{:5.1f}%", 100 * item.score), Format("class {}", item.id),
                      has_label ? item.label : ""});
    }
    return Table(rows);
  }

  std::string operator()(const tasks::Text& text) const { return Printable(text.text) + '\n'; }

  std::string operator()(std::vector<tasks::Line> lines) const {
    for (tasks::Line& line : lines) line.text = Printable(line.text);
    return PageText(lines);
  }
};

}  // namespace

std::string NameOf(const PictureReport& report) {
  return report.page ? Format("{}, page {}", report.file, *report.page) : report.file;
}

std::string DescribePicture(const PictureReport& report) {
  return report.result ? std::visit(PlainText(), *report.result) : "";
}

}  // namespace skiff::cli
