#include "train/progress.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <string>

namespace skiff::cli {
namespace {

using namespace std::chrono_literals;

// "1:02:03" or "2:03".
std::string FormatDuration(double seconds) {
  const int64_t whole = std::llround(std::min(seconds, 1e12));
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

// Puts a bar before `text` if both fit in one row. A line that wraps could not be redrawn.
std::string WithBar(const std::string& text, double share, std::FILE* terminal) {
  constexpr size_t kBarWidth = 20;
  const auto filled = static_cast<size_t>(share * kBarWidth);
  const std::string line = fmt::format("[{:<{}}] {}", std::string(filled, '='), kBarWidth, text);
  winsize size{};
  const bool known = ioctl(fileno(terminal), TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  const size_t columns = known ? size.ws_col - 1U : line.size();
  return line.size() <= columns ? line : text.substr(0, columns);
}

}  // namespace

Progress::Progress(int64_t done, int64_t total, bool keep_stdout_clean)
    : stream_(keep_stdout_clean ? stderr : stdout),
      terminal_(isatty(fileno(stream_)) == 1),
      first_(done),
      done_(done),
      total_(total) {}

Progress::~Progress() {
  if (unshown_ > 0) Show();
  if (terminal_ && done_ > first_) std::fputc('\n', stream_);
}

void Progress::Step(double loss) {
  ++done_;
  ++unshown_;
  losses_ += loss;
  if (done_ == first_ + 1 || Clock::now() - shown_ >= (terminal_ ? 200ms : 5000ms)) Show();
}

void Progress::Show() {
  shown_ = Clock::now();
  const double rate =
      static_cast<double>(done_ - first_) / std::chrono::duration<double>(shown_ - start_).count();
  const std::string text = fmt::format("step {}/{}  loss {:.4g}  {:.1f} steps/s  {} left", done_,
                                       total_, losses_ / static_cast<double>(unshown_), rate,
                                       FormatDuration(static_cast<double>(total_ - done_) / rate));
  losses_ = 0;
  unshown_ = 0;
  if (terminal_) {
    const double share = static_cast<double>(done_) / static_cast<double>(total_);
    std::fputs(fmt::format("\r{}\x1b[K", WithBar(text, share, stream_)).c_str(), stream_);
  } else if (stream_ == stdout) {
    std::fputs((text + '\n').c_str(), stream_);
  }
  std::fflush(stream_);
}

}  // namespace skiff::cli
