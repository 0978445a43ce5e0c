#include "executor/data/raster.h"

#if __has_include(<MagickCore/MagickCore.h>)
#include <MagickCore/MagickCore.h>  // ImageMagick 7
#else
#include <magick/MagickCore.h>
#endif
#include <dlfcn.h>
#include <fmt/core.h>
#include <sched.h>
#ifdef SKIFF_CHECKS_LEAKS
#include <sanitizer/lsan_interface.h>
#endif

#include <algorithm>
#include <string>
#include <utility>

#include "skiff/error.h"

namespace skiff::data {
namespace {

// ImageMagick brings in OpenMP, which pins the thread that loads it to one CPU if OMP_PROC_BIND is
// set. Every thread of a run would inherit that, so it is undone.
void* OpenMagick() {
  cpu_set_t cpus;
  const bool has_cpus = sched_getaffinity(0, sizeof(cpus), &cpus) == 0;
  void* handle = dlopen(SKIFF_MAGICK_SONAME, RTLD_LAZY | RTLD_LOCAL);
  if (handle == nullptr) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the message for each thread
    throw Error(ErrorKind::kUnsupported, fmt::format("pictures need ImageMagick: {}", dlerror()));
  }
  if (has_cpus) sched_setaffinity(0, sizeof(cpus), &cpus);
  return handle;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name
#define SKIFF_MAGICK_FUNCTION(name) \
  decltype(&::name) name = reinterpret_cast<decltype(&::name)>(Find(#name))
// NOLINTEND(bugprone-macro-parentheses)

struct MagickApi {
  MagickApi() {
    MagickCoreGenesis(nullptr, /*establish_signal_handlers=*/MagickFalse);
    SetMagickResourceLimit(ThreadResource, 1);  // An OpenMP pool would compete with a model's.
  }

  void* Find(const char* name) const {
    if (void* function = dlsym(handle, name)) return function;
    throw Error(ErrorKind::kUnsupported, fmt::format(SKIFF_MAGICK_SONAME " lacks {}", name));
  }

  void* handle = OpenMagick();
  SKIFF_MAGICK_FUNCTION(AcquireExceptionInfo);
  SKIFF_MAGICK_FUNCTION(AcquireImageInfo);
  SKIFF_MAGICK_FUNCTION(BlobToImage);
  SKIFF_MAGICK_FUNCTION(ConstituteImage);
  SKIFF_MAGICK_FUNCTION(DestroyExceptionInfo);
  SKIFF_MAGICK_FUNCTION(DestroyImageInfo);
  SKIFF_MAGICK_FUNCTION(DestroyImageList);
  SKIFF_MAGICK_FUNCTION(ExportImagePixels);
  SKIFF_MAGICK_FUNCTION(GetImageProfile);
  SKIFF_MAGICK_FUNCTION(GetMagickResourceLimit);
  SKIFF_MAGICK_FUNCTION(GetNextValueInLinkedList);
  SKIFF_MAGICK_FUNCTION(GetStringInfoDatum);
  SKIFF_MAGICK_FUNCTION(GetStringInfoLength);
  SKIFF_MAGICK_FUNCTION(MagickCoreGenesis);
  SKIFF_MAGICK_FUNCTION(PingBlob);
  SKIFF_MAGICK_FUNCTION(ResetLinkedListIterator);
  SKIFF_MAGICK_FUNCTION(ResizeImage);
  SKIFF_MAGICK_FUNCTION(SetImageAlphaChannel);
  SKIFF_MAGICK_FUNCTION(SetMagickResourceLimit);
  SKIFF_MAGICK_FUNCTION(TransformImageColorspace);
};

const MagickApi& Magick() {
  static const MagickApi kApi;
  return kApi;
}

// In ImageMagick 7, functions that change an image also take a place for their reports.
template <typename Function, typename Setting>
bool Change(Function function, Image* image, Setting setting,
            [[maybe_unused]] ExceptionInfo* reports) {
#if MagickLibVersion < 0x700
  return function(image, setting) != MagickFalse;
#else
  return function(image, setting, reports) != MagickFalse;
#endif
}

[[noreturn]] void FailDamaged(std::string_view format, std::string_view cause) {
  throw Error(ErrorKind::kFormat,
              fmt::format("it is a {} picture, but is cut short or damaged: {}", format, cause));
}

// Decoders fill in the pixels that a file lacks, and only warn. Other warnings are about metadata.
void ThrowUnlessHarmless(const ExceptionInfo& report, std::string_view format) {
  // A reason reads "CAUSE `FILE' @ SOURCE LOCATION".
  std::string cause = report.reason != nullptr ? report.reason : "";
  cause = cause.substr(0, std::min(cause.find(" `"), cause.find(" @ ")));
  const auto has = [&](std::string_view part) { return cause.find(part) != std::string::npos; };
  if (has("exceeds") || has("exhausted")) {
    throw Error(ErrorKind::kMemory,
                "it is larger than the limits in ImageMagick's policy.xml allow: " + cause);
  }
  if (report.severity == ResourceLimitError)
    throw Error(ErrorKind::kMemory, "out of memory for its pixels: " + cause);
  if (report.severity == MissingDelegateError || report.severity == PolicyError) {
    throw Error(ErrorKind::kUnsupported,
                fmt::format("this system's ImageMagick does not read {}: {}", format, cause));
  }
  if (report.severity >= ErrorException || has("Premature") ||
      (has("Corrupt JPEG data") && !has("extraneous bytes")))
    FailDamaged(format, cause);
}

void CheckReports(const ExceptionInfo& reports, std::string_view format) {
  auto* list = static_cast<LinkedListInfo*>(reports.exceptions);
  if (list == nullptr) return;
  Magick().ResetLinkedListIterator(list);
  while (const void* report = Magick().GetNextValueInLinkedList(list))
    ThrowUnlessHarmless(*static_cast<const ExceptionInfo*>(report), format);
}

template <typename T>
using Owned = std::unique_ptr<T, T* (*)(T*)>;

}  // namespace

struct Raster::State {
  // Models are trained on the stored values, so gamma and colour profiles are not applied.
  bool ConvertToRgba() const {
    constexpr std::array kAsStored = {sRGBColorspace, RGBColorspace, GRAYColorspace,
                                      LinearGRAYColorspace};
    if (std::ranges::count(kAsStored, image->colorspace) == 0 &&
        !Change(Magick().TransformImageColorspace, image.get(), sRGBColorspace, reports.get()))
      return false;
    // This makes the pixels opaque, unless the file has its own alpha.
    return Change(Magick().SetImageAlphaChannel, image.get(), SetAlphaChannel, reports.get());
  }

  Owned<ExceptionInfo> reports{Magick().AcquireExceptionInfo(), Magick().DestroyExceptionInfo};
  Owned<Image> image{nullptr, Magick().DestroyImageList};
  RectangleInfo page{};  // the whole picture's size, and the frame's position in it
};

Raster::Raster(std::string_view bytes, std::string_view format, Part part)
    : state_(std::make_unique<State>()) {
  const Owned<ImageInfo> info(Magick().AcquireImageInfo(), Magick().DestroyImageInfo);
  fmt::format("{}:", format)
      .copy(info->filename, sizeof(info->filename) - 1);  // It was zero-filled.
  info->number_scenes = 1;
#ifdef SKIFF_CHECKS_LEAKS
  // ImageMagick 6 leaks its copy of `info` when it refuses a cut TIFF file.
  const __lsan::ScopedDisabler known_leak;
#endif
  const auto read = part == Part::kHeader ? Magick().PingBlob : Magick().BlobToImage;
  state_->image.reset(read(info.get(), bytes.data(), bytes.size(), state_->reports.get()));
  CheckReports(*state_->reports, format);
  if (!state_->image) FailDamaged(format, "it has no pixels");
#if MagickLibVersion < 0x700
  CheckReports(state_->image->exception, format);  // where libjpeg's warnings go
#endif
  if (format == "GIF") state_->page = state_->image->page;
  if (part == Part::kPixels && !state_->ConvertToRgba())
    throw Error(ErrorKind::kMemory, "out of memory for its pixels");
}

Raster::~Raster() = default;

Extents Raster::MaxSize() {
  const auto limit = [](ResourceType type) {
    return static_cast<int64_t>(
        std::min<MagickSizeType>(Magick().GetMagickResourceLimit(type), INT64_MAX));
  };
  return {limit(WidthResource), limit(HeightResource)};
}

Extents Raster::size() const {
  const RectangleInfo& page = state_->page;
  return {static_cast<int64_t>(std::max(page.width, page.x + state_->image->columns)),
          static_cast<int64_t>(std::max(page.height, page.y + state_->image->rows))};
}

std::string_view Raster::exif() const {
  const StringInfo* profile = Magick().GetImageProfile(state_->image.get(), "exif");
  if (profile == nullptr) return {};
  return {reinterpret_cast<const char*>(Magick().GetStringInfoDatum(profile)),
          Magick().GetStringInfoLength(profile)};
}

void Raster::ReadRow(int64_t y, Rgba* row) const {
  const Image& image = *state_->image;
  std::fill_n(row, size().width, Rgba{});
  y -= state_->page.y;
  if (y < 0 || std::cmp_greater_equal(y, image.rows)) return;
  if (Magick().ExportImagePixels(&image, 0, y, image.columns, 1, "RGBA", ShortPixel,
                                 row + state_->page.x, state_->reports.get()) == MagickFalse)
    throw Error(ErrorKind::kMemory, "out of memory for its pixels");
}

void ResizeAntialiased(const uint8_t* source, Extents from, uint8_t* target, Extents to,
                       Filter filter) {
  constexpr std::array kFilters = {TriangleFilter, CatromFilter, LanczosFilter};
  const MagickApi& api = Magick();
  const Owned<ExceptionInfo> reports(api.AcquireExceptionInfo(), api.DestroyExceptionInfo);
  Owned<Image> image(
      api.ConstituteImage(from.width, from.height, "RGB", CharPixel, source, reports.get()),
      api.DestroyImageList);
  if (image) {
    image.reset(api.ResizeImage(image.get(), to.width, to.height,
                                kFilters.at(static_cast<size_t>(filter)),
#if MagickLibVersion < 0x700
                                /*blur=*/1,
#endif
                                reports.get()));
  }
  if (!image || api.ExportImagePixels(image.get(), 0, 0, to.width, to.height, "RGB", CharPixel,
                                      target, reports.get()) == MagickFalse)
    throw Error(ErrorKind::kMemory, "ImageMagick has no room to resize the picture");
}

}  // namespace skiff::data
