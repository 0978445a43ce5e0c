#include <cmath>
#include <nlohmann/json.hpp>

#include "reports.h"

namespace skiff::cli {
namespace {

using Json = nlohmann::ordered_json;

std::string Dump(const Json& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) + '\n';
}

template <typename Range, typename Describe>
Json ListOf(const Range& items, Describe describe) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(describe(item));
  return list;
}

Json DescribeOutput(const Output& output) {
  Json json = {{"name", output.name},
               {"dtype", ToString(output.tensor.dtype())},
               {"shape", output.tensor.dims()},
               {"lod", output.tensor.lod().lengths()}};
  if (!output.file.empty()) json["file"] = output.file;
  if (!output.pictures.empty()) json["pictures"] = output.pictures;
  return json;
}

Json DescribeRow(const ProfileRow& row) {
  return {{"type", row.type},
          {"method", row.method},
          {"calls", row.calls},
          {"ms", row.ms},
          {"flops", row.flops}};
}

Json DescribePort(const Port& port) {
  const std::optional<VarDesc>& var = port.declaration;
  return {{"name", port.name},
          {"dtype", var ? Json(ToString(var->dtype)) : Json()},
          {"shape", var ? Json(var->dims) : Json()},
          {"lod_level", var ? Json(var->lod_level) : Json()}};
}

Json DescribeSlot(const SlotDef& slot) {
  return {{"name", slot.name},
          {"rank", slot.rank == kAnyRank ? Json() : Json(slot.rank)},
          {"types", slot.types.empty() ? Json() : Json(ToString(slot.types))},
          {"optional", slot.optional},
          {"list", slot.list}};
}

Json DescribeAttr(const AttrDef& attr) {
  return {{"name", attr.name},
          {"type", attr.type},
          {"default", attr.fallback},
          {"range", attr.range},
          {"required", attr.required}};
}

Json DescribeSchema(const OpDef& def) {
  return {{"type", def.type},
          {"summary", def.summary},
          {"types", ToString(def.types)},
          {"inputs", ListOf(def.inputs, DescribeSlot)},
          {"outputs", ListOf(def.outputs, DescribeSlot)},
          {"attributes", ListOf(def.attrs, DescribeAttr)},
          {"ignored_attributes", def.ignored_attrs}};
}

Json DescribeSaved(const SavedModel& saved) {
  return {{"program", saved.program},
          {"weights", saved.weights.empty() ? Json() : Json(saved.weights)}};
}

// As a double, a float would show digits that mean nothing.
double Rounded(float value, double steps) { return std::round(value * steps) / steps; }

Json DescribeCorners(const tasks::Quad& corners) {
  return ListOf(corners, [](tasks::Point p) { return Json{Rounded(p.x, 100), Rounded(p.y, 100)}; });
}

template <typename T>
Json DescribeClass(const T& item) {
  return {{"id", item.id}, {"label", item.label}, {"score", Rounded(item.score, 1e7)}};
}

struct ResultDescriber {
  Json operator()(const std::vector<tasks::Class>& classes) const {
    return {{"classes", ListOf(classes, DescribeClass<tasks::Class>)}};
  }

  Json operator()(const std::vector<tasks::Box>& boxes) const {
    const auto describe = [](const tasks::Box& box) {
      Json json = DescribeClass(box);
      json["box"] = ListOf(Bounds(box.corners), [](float side) { return Rounded(side, 100); });
      json["corners"] = DescribeCorners(box.corners);
      return json;
    };
    return {{"boxes", ListOf(boxes, describe)}};
  }

  Json operator()(const tasks::Mask& mask) const {
    const auto describe = [](const tasks::Class& item) -> Json {
      return {{"id", item.id}, {"label", item.label}, {"share", Rounded(item.score, 1e7)}};
    };
    return {{"mask", nullptr}, {"areas", ListOf(mask.classes, describe)}};
  }

  Json operator()(const tasks::Text& text) const {
    return {{"text", text.text}, {"score", Rounded(text.score, 1e7)}};
  }

  Json operator()(const std::vector<tasks::Line>& lines) const {
    const auto describe = [](const tasks::Line& line) -> Json {
      return {{"text", line.text},
              {"score", Rounded(line.score, 1e7)},
              {"box", DescribeCorners(line.box)},
              {"row", line.row}};
    };
    return {{"lines", ListOf(lines, describe)}};
  }
};

}  // namespace

std::string ToJson(const RunReport& report) {
  Json json = {{"outputs", ListOf(report.outputs, DescribeOutput)}};
  if (!report.profile.empty()) json["profile"] = ListOf(report.profile, DescribeRow);
  return Dump(json);
}

std::string ToJson(const BenchReport& report) {
  Json json = {{"threads", report.threads}, {"runs", report.runs},
               {"load_ms", report.load_ms}, {"first_run_ms", report.first_run_ms},
               {"min_ms", report.min_ms},   {"median_ms", report.median_ms},
               {"mean_ms", report.mean_ms}, {"p90_ms", report.p90_ms},
               {"p99_ms", report.p99_ms},   {"peak_rss_mb", report.peak_rss_mb}};
  if (!report.profile.empty()) json["profile"] = ListOf(report.profile, DescribeRow);
  return Dump(json);
}

std::string ToJson(const InspectReport& report) {
  Json methods = Json::array();
  for (const auto& [lowered, count] : report.methods) {
    methods.push_back({{"type", lowered.type},
                       {"method", lowered.method},
                       {"precision", lowered.precision},
                       {"weight_format", lowered.weight_format},
                       {"count", count}});
  }
  const Json weights = {{"tensors", report.weights.tensors},
                        {"elements", report.weights.elements},
                        {"present", report.weights.present},
                        {"note", report.weights.note}};
  return Dump({{"program", report.program},
               {"inputs", ListOf(report.inputs, DescribePort)},
               {"outputs", ListOf(report.outputs, DescribePort)},
               {"operators", report.operators},
               {"methods", methods},
               {"unsupported", report.unsupported},
               {"weights", weights},
               {"flops", report.flops.count ? Json(*report.flops.count) : Json()},
               {"flops_note", report.flops.note}});
}

std::string ToJson(const SavedModel& saved) { return Dump(DescribeSaved(saved)); }

std::string ToJson(const GradReport& report) {
  const auto describe = [](const GradientName& gradient) -> Json {
    return {{"name", gradient.name}, {"of", gradient.of}};
  };
  Json json = DescribeSaved(report.saved);
  json["inputs"] = ListOf(report.inputs, describe);
  json["outputs"] = ListOf(report.outputs, describe);
  return Dump(json);
}

std::string ToJson(const TrainReport& report) {
  Json json = {{"steps", report.steps},
               {"first_loss", report.first_loss ? Json(*report.first_loss) : Json()},
               {"final_loss", report.final_loss ? Json(*report.final_loss) : Json()},
               {"interrupted", report.steps < report.planned_steps},
               {"checkpoint", report.checkpoint},
               {"log", report.log},
               {"curve", report.curve},
               {"not_in_paddle", report.not_in_paddle},
               {"samples_by_rank", report.loop.samples_by_rank},
               {"step_seconds", report.loop.step_seconds},
               {"load_seconds", report.loop.load_seconds}};
  if (report.validation) {
    const auto& [metric, before, best] = *report.validation;
    json["validation"] = {{"metric", metric},
                          {"before", before.score},
                          {"best", best.score},
                          {"best_epoch", best.epoch},
                          {"improved", best.Beats(before)}};
    if (before.character_error && best.character_error)
      json["validation"]["character_error"] = {{"before", *before.character_error},
                                               {"best", *best.character_error}};
  }
  json.update(DescribeSaved(report.saved));
  return Dump(json);
}

std::string ToJson(const PictureReport& report) {
  Json json = {{"file", report.file}};
  if (report.page) json["page"] = *report.page;
  if (report.result) json.update(std::visit(ResultDescriber(), *report.result));
  if (!report.mask.empty()) json["mask"] = report.mask;
  if (!report.drawing.empty()) json["drawing"] = report.drawing;
  if (!report.error.empty()) json["error"] = report.error;
  return Dump(json);
}

std::string ToJson(std::span<const OpDef> schemas) {
  return Dump({{"operators", ListOf(schemas, DescribeSchema)}});
}

std::string ToChromeTrace(std::span<const OpTiming> timings) {
  using Microseconds = std::chrono::duration<double, std::micro>;
  const auto describe = [&](const OpTiming& timing) -> Json {
    return {{"name", timing.type},
            {"ph", "X"},  // an event with a duration
            {"pid", 0},
            {"tid", 0},
            {"ts", Microseconds(timing.start - timings.front().start).count()},
            {"dur", Microseconds(timing.duration).count()},
            {"args",
             {{"output", timing.output},
              {"method", timing.method},
              {"meta", ToString(timing.meta)},
              {"flops", timing.flops}}}};
  };
  return Dump({{"traceEvents", ListOf(timings, describe)}});
}

}  // namespace skiff::cli
