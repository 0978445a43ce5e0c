#pragma once

#include <string>

// Runs examples/embed/colours.pbtxt, and returns a message of the host's own with the first score.
std::string Classify(const char* model);
