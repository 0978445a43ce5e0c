#include "pictures/job.h"

#include <atomic>
#include <cstdio>
#include <future>
#include <map>
#include <mutex>

#include "executor/data/files.h"
#include "flags.h"
#include "framework/check.h"
#include "pictures/describe.h"
#include "progress.h"
#include "skiff/data/npy.h"
#include "skiff/data/picture.h"
#include "skiff/tasks/picture.h"
#include "text.h"

namespace skiff::cli {
namespace {

using Reports = std::vector<PictureReport>;  // for the pages of one file

// Calls `step`. If that fails, the report gets the cause.
void Attempt(PictureReport& report, const std::function<void()>& step) {
  try {
    step();
  } catch (const std::bad_alloc&) {
    report.error = "out of memory";
  } catch (const std::exception& error) {
    report.error = WithFlagNames(error.what());
  }
}

// Ids that a PNG file cannot hold go to a .npy file.
std::string SaveMask(const tasks::Mask& mask, const std::string& stem) {
  const bool fits = std::ranges::all_of(
      mask.classes, [](const tasks::Class& item) { return item.id >= 0 && item.id <= 255; });
  std::filesystem::path file = stem + std::string(kMaskSuffix);
  if (!fits) file.replace_extension(".npy");
  WriteFile(file, fits ? tasks::EncodePng(mask.ids) : data::EncodeNpy(mask.ids));
  return file;
}

void SaveResult(const LoDTensor& picture, const tasks::Result& result, const std::string& stem,
                PictureReport& report) {
  if (std::holds_alternative<tasks::Text>(result)) return;
  if (const auto* mask = std::get_if<tasks::Mask>(&result)) report.mask = SaveMask(*mask, stem);
  const std::string file = stem + std::string(kDrawingSuffix);
  WriteFile(file, tasks::EncodePng(tasks::Draw(picture, result)));
  report.drawing = file;
}

Reports Process(const ListedPicture& listed, const Job& job, const PictureTask& task) {
  PictureReport whole{.file = listed.file, .error = listed.error};
  std::string bytes;
  if (whole.error.empty()) Attempt(whole, [&] { bytes = ReadFile(listed.file); });
  if (!whole.error.empty()) return {whole};

  const int64_t pages = data::CountPages(bytes);
  Reports reports(pages, whole);
  for (int64_t page = 0; page < pages; ++page) {
    PictureReport& report = reports[page];
    if (pages > 1) report.page = page + 1;
    Attempt(report, [&] {
      const LoDTensor picture =
          data::DecodePixels(bytes, {.max_pixels = job.max_pixels, .page = page});
      tasks::Result& result = report.result.emplace(task(picture));
      if (!listed.out.empty())
        SaveResult(picture, result, listed.out + (pages > 1 ? Format(".page{}", page + 1) : ""),
                   report);
      // A report may wait for its turn, and needs no pixels.
      if (auto* mask = std::get_if<tasks::Mask>(&result)) mask->ids = {};
    });
  }
  return reports;
}

// Prints the reports in the order of the files. It is thread-safe.
class Printer {
 public:
  explicit Printer(const Job& job)
      : job_(job), progress_({.unit = "picture", .total = std::ssize(job.pictures)}) {}

  void Add(size_t index, Reports reports) {
    const std::scoped_lock lock(mutex_);
    early_[index] = std::move(reports);
    progress_.Hide();
    for (; early_.contains(next_); early_.erase(next_++)) {
      for (const PictureReport& report : early_[next_]) PrintOne(report);
    }
    progress_.Step();
  }

  void Finish() {
    progress_.Hide();
    if (job_.json) Print("]}\n");
    if (failed_ == 0) return;
    if (printed_ == 1) Fail("{}", first_error_);
    Fail("{} of {} pictures failed", failed_, printed_);
  }

 private:
  void PrintOne(const PictureReport& report) {
    const bool is_alone = job_.pictures.size() == 1 && !report.page;
    if (job_.json) {
      std::string entry = ToJson(report);
      entry.pop_back();  // its line break
      Print((printed_ == 0 ? R"({"pictures":[)" : ",") + entry);
    } else if (report.result) {
      const std::string heading =
          Format("{}==> {} <==\n", printed_ > 0 ? "\n" : "", Printable(NameOf(report)));
      Print((is_alone ? "" : heading) + DescribePicture(report));
    }
    ++printed_;
    if (report.error.empty()) return;
    const bool names_file = report.error.find(report.file) != std::string::npos;
    const std::string message = names_file ? report.error : NameOf(report) + ": " + report.error;
    if (failed_++ == 0) first_error_ = message;
    if (!is_alone) std::fputs(Format("skiff: {}\n", Printable(message)).c_str(), stderr);
  }

  const Job& job_;
  std::mutex mutex_;
  Progress progress_;
  std::map<size_t, Reports> early_;
  size_t next_ = 0;
  int64_t printed_ = 0, failed_ = 0;
  std::string first_error_;
};

}  // namespace

void RunJob(const Job& job, const PictureTask& task) {
  Printer printer(job);
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    try {
      for (size_t i = next++; i < job.pictures.size(); i = next++)
        printer.Add(i, Process(job.pictures[i], job, task));
    } catch (...) {
      next = job.pictures.size();  // Nothing more can be printed, so the others stop too.
      throw;
    }
  };
  std::vector<std::future<void>> helpers;
  for (int i = 1; i < job.workers; ++i) helpers.push_back(std::async(std::launch::async, work));
  work();
  for (std::future<void>& helper : helpers) helper.get();
  printer.Finish();
}

}  // namespace skiff::cli
