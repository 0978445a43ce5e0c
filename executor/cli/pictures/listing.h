// The pictures that a command's arguments name.

#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "command.h"

namespace skiff::cli {

// What is added to the name of a picture, without its extension, in --out.
inline constexpr std::string_view kDrawingSuffix = ".result.png";
inline constexpr std::string_view kMaskSuffix = ".result.mask.png";

struct ListedPicture {
  std::filesystem::path file;
  // Its results go to this path with a suffix. No two are alike. It is empty without --out.
  std::string out{};
  std::string error{};  // why a folder gave no pictures
};

// A file is taken whatever its name. A folder is searched to any depth by the files' extensions, in
// natural order, without hidden files and without earlier results in `out`.
std::vector<ListedPicture> ListPictures(Arguments arguments, const std::filesystem::path& out);

}  // namespace skiff::cli
