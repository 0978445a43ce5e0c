#include "executor/serve/pictures.h"

#include <functional>
#include <utility>

namespace skiff::serve {
namespace {

Signature TakingPicture(std::vector<Port> outputs) {
  return {{{"picture", "BYTES", {1}}}, std::move(outputs)};
}

template <typename Item, typename Member>
Value Column(const std::vector<Item>& items, Member Item::* member) {
  std::vector<Member> values(items.size());
  std::ranges::transform(items, values.begin(), member);
  if constexpr (std::is_same_v<Member, std::string>) {
    return values;
  } else if constexpr (std::is_same_v<Member, tasks::Quad>) {
    std::vector<float> flat;
    for (const tasks::Quad& quad : values) {
      for (const tasks::Point corner : quad) flat.insert(flat.end(), {corner.x, corner.y});
    }
    return LoDTensor::From({std::ssize(items), 4, 2}, flat);
  } else {
    return LoDTensor::From({std::ssize(items)}, values);
  }
}

struct Tabulator {
  template <typename Item>
  std::vector<Value> Labelled(const std::vector<Item>& items) const {
    return {Column(items, &Item::id), Column(items, &Item::label), Column(items, &Item::score)};
  }

  std::vector<Value> operator()(const std::vector<tasks::Class>& classes) const {
    return Labelled(classes);
  }

  std::vector<Value> operator()(const std::vector<tasks::Box>& boxes) const {
    std::vector<float> bounds;
    for (const tasks::Box& box : boxes)
      std::ranges::copy(Bounds(box.corners), std::back_inserter(bounds));
    std::vector<Value> values = Labelled(boxes);
    values.emplace_back(LoDTensor::From({std::ssize(boxes), 4}, bounds));
    values.push_back(Column(boxes, &tasks::Box::corners));
    return values;
  }

  std::vector<Value> operator()(const tasks::Mask& mask) const { return {mask.ids}; }

  std::vector<Value> operator()(const tasks::Text& text) const {
    return {std::vector{text.text}, LoDTensor::From<float>({1}, {text.score})};
  }

  std::vector<Value> operator()(const std::vector<tasks::Line>& lines) const {
    return {Column(lines, &tasks::Line::text), Column(lines, &tasks::Line::score),
            Column(lines, &tasks::Line::box), Column(lines, &tasks::Line::row)};
  }
};

}  // namespace

Signature PictureSignature(tasks::Task task) {
  if (task == tasks::Task::kMask) return TakingPicture({{"mask", "INT32", {-1, -1}}});
  if (task == tasks::Task::kText)
    return TakingPicture({{"text", "BYTES", {1}}, {"score", "FP32", {1}}});
  std::vector<Port> ports = {
      {"id", "INT64", {-1}}, {"label", "BYTES", {-1}}, {"score", "FP32", {-1}}};
  if (task != tasks::Task::kClasses)
    ports.insert(ports.end(), {{"box", "FP32", {-1, 4}}, {"corners", "FP32", {-1, 4, 2}}});
  return TakingPicture(std::move(ports));
}

Signature OcrSignature() {
  return TakingPicture({{"text", "BYTES", {-1}},
                        {"score", "FP32", {-1}},
                        {"box", "FP32", {-1, 4, 2}},
                        {"row", "INT64", {-1}}});
}

std::vector<Value> ValuesOf(const tasks::Result& result) { return std::visit(Tabulator(), result); }

}  // namespace skiff::serve
