#include "python/src/results.h"

#include <nanobind/stl/array.h>

#include "python/src/arrays.h"

namespace skiff::python {
namespace {

struct ResultTypes {
  nb::object operator[](const char* name) const { return module.attr(name); }

  nb::module_ module = nb::module_::import_("skiff.results");
};

// A label may have come from a file in another encoding.
nb::object ToStr(const std::string& text) {
  return nb::bytes(text.data(), text.size()).attr("decode")("utf-8", "replace");
}

nb::tuple ToPoints(const tasks::Quad& quad) {
  nb::list points;
  for (const tasks::Point corner : quad) points.append(nb::make_tuple(corner.x, corner.y));
  return nb::tuple(points);
}

struct ResultWriter {
  nb::object operator()(const tasks::Class& item) const {
    return types["Class"](item.id, ToStr(item.label), item.score);
  }
  nb::object operator()(const tasks::Box& box) const {
    return types["Box"](box.id, ToStr(box.label), box.score, ToPoints(box.corners));
  }
  nb::object operator()(const tasks::Mask& mask) const {
    return types["Mask"](ToArray(mask.ids), (*this)(mask.classes));
  }
  nb::object operator()(const tasks::Text& text) const {
    return types["Text"](ToStr(text.text), text.score);
  }
  nb::object operator()(const tasks::Line& line) const {
    return types["Line"](ToStr(line.text), line.score, ToPoints(line.box), line.row);
  }
  template <typename Item>
  nb::object operator()(const std::vector<Item>& items) const {
    nb::list list;
    for (const Item& item : items) list.append((*this)(item));
    return list;
  }

  ResultTypes types;
};

template <typename T>
T Field(nb::handle object, const char* name) {
  T value{};
  if (!nb::hasattr(object, name) || !nb::try_cast(object.attr(name), value))
    Fail(ErrorKind::kType, "the {} has no valid {}", nb::inst_name(object).c_str(), name);
  return value;
}

tasks::Quad QuadField(nb::handle object, const char* name) {
  tasks::Quad quad;
  std::ranges::transform(Field<std::array<std::array<float, 2>, 4>>(object, name), quad.begin(),
                         [](std::array<float, 2> xy) { return tasks::Point{xy[0], xy[1]}; });
  return quad;
}

tasks::Class ToClass(nb::handle item) {
  return {Field<int64_t>(item, "id"), Field<std::string>(item, "label"),
          Field<float>(item, "score")};
}

tasks::Box ToBox(nb::handle item) {
  const auto [id, label, score] = ToClass(item);
  return {id, label, score, QuadField(item, "corners")};
}

tasks::Line ToLine(nb::handle item) {
  return {Field<std::string>(item, "text"), Field<float>(item, "score"), QuadField(item, "box"),
          Field<int64_t>(item, "row")};
}

template <typename Item>
std::vector<Item> ToItems(const nb::list& list, Item (*convert)(nb::handle)) {
  std::vector<Item> items;
  for (const nb::handle item : list) items.push_back(convert(item));
  return items;
}

}  // namespace

nb::object ToPython(const tasks::Result& result) { return std::visit(ResultWriter(), result); }

tasks::Result ToResult(nb::handle object) {
  const ResultTypes types;
  if (nb::isinstance(object, types["Text"]))
    return tasks::Text{Field<std::string>(object, "text"), Field<float>(object, "score")};
  if (nb::isinstance(object, types["Mask"]))
    return tasks::Mask{ToTensor(object.attr("ids")),
                       ToItems(nb::list(object.attr("classes")), ToClass)};
  const nb::list items(object);
  if (!items.empty() && nb::isinstance(items[0], types["Class"])) return ToItems(items, ToClass);
  if (!items.empty() && nb::isinstance(items[0], types["Box"])) return ToItems(items, ToBox);
  return ToItems(items, ToLine);
}

}  // namespace skiff::python
