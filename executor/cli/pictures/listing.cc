#include "pictures/listing.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "executor/data/files.h"
#include "framework/check.h"
#include "text.h"

namespace skiff::cli {
namespace {

namespace fs = std::filesystem;

class Lister {
 public:
  explicit Lister(fs::path out) : out_(std::move(out)) {}

  void AddArgument(const fs::path& path) {
    if (std::error_code ignored; !fs::is_directory(path, ignored)) {
      AddFile(path, path.filename());
      return;
    }
    const size_t before = pictures_.size();
    AddFolder(path, "", /*is_in_out=*/false);
    if (pictures_.size() == before)
      pictures_.push_back({.file = path, .error = "the folder has no pictures"});
  }

  // Names the results. One that would have the name of another, or of a picture, gets a number.
  std::vector<ListedPicture> Finish() {
    if (out_.empty()) return std::move(pictures_);
    std::set<fs::path> taken;
    for (const ListedPicture& picture : pictures_) taken.insert(Resolved(picture.file));
    for (ListedPicture& picture : pictures_) {
      const std::string first = out_ / picture.out;
      picture.out = first;
      for (int copy = 2; taken.contains(Resolved(picture.out + std::string(kMaskSuffix))) ||
                         !taken.insert(Resolved(picture.out + std::string(kDrawingSuffix))).second;
           ++copy)
        picture.out = Format("{}-{}", first, copy);
    }
    return std::move(pictures_);
  }

 private:
  static fs::path Resolved(const fs::path& path) {
    std::error_code ignored;
    const fs::path resolved = fs::weakly_canonical(fs::absolute(path, ignored), ignored);
    return resolved.empty() ? path : resolved;
  }

  void AddFile(const fs::path& file, fs::path relative) {
    pictures_.push_back({file, out_.empty() ? "" : relative.replace_extension().string()});
  }

  // Links to folders are not followed, since they may lead in a circle.
  void AddFolder(const fs::path& folder, const fs::path& relative, bool is_in_out) {
    std::error_code error;
    is_in_out = is_in_out || (!out_.empty() && fs::equivalent(folder, out_, error));
    std::vector<std::string> names;
    for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
         entry.increment(error))
      names.push_back(entry->path().filename());
    if (error) pictures_.push_back({.file = folder, .error = error.message()});
    std::ranges::sort(names, [](const std::string& a, const std::string& b) {
      return strverscmp(a.c_str(), b.c_str()) < 0;
    });
    for (const std::string& name : names) {
      const bool is_result =
          is_in_out && (name.ends_with(kDrawingSuffix) || name.ends_with(kMaskSuffix));
      if (name.starts_with('.') || is_result) continue;
      if (fs::is_directory(fs::symlink_status(folder / name, error))) {
        AddFolder(folder / name, relative / name, is_in_out);
      } else if (HasPictureExtension(name)) {
        AddFile(folder / name, relative / name);
      }
    }
  }

  fs::path out_;
  std::vector<ListedPicture> pictures_;
};

}  // namespace

std::vector<ListedPicture> ListPictures(Arguments arguments, const fs::path& out) {
  Lister lister(out);
  for (const std::string& argument : arguments) lister.AddArgument(argument);
  return lister.Finish();
}

}  // namespace skiff::cli
