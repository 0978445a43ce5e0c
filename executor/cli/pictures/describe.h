#pragma once

#include <string>

#include "reports.h"

namespace skiff::cli {

// The file, and its page if it has several.
std::string NameOf(const PictureReport& report);

// A result as plain lines of text.
std::string DescribePicture(const PictureReport& report);

}  // namespace skiff::cli
