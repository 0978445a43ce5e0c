#include "progress.h"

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

Progress::Progress(const ProgressOptions& options)
    : options_(options), terminal_(isatty(fileno(options.stream)) == 1), done_(options.done) {}

Progress::~Progress() {
  if (!shown_) return;
  if (unshown_ > 0) Show();
  if (terminal_ && !hidden_) std::fputc('\n', options_.stream);
}

void Progress::Step(std::optional<double> loss) {
  ++done_;
  ++unshown_;
  if (loss) losses_ = losses_.value_or(0) + *loss;
  const bool is_due = Clock::now() - shown_.value_or(start_) >= (terminal_ ? 200ms : 5000ms);
  if (!loss && !shown_ && done_ == options_.total) return;
  if (is_due || hidden_ || (loss && !shown_)) Show();
}

void Progress::Hide() {
  if (!terminal_ || !shown_) return;
  std::fputs("\r\x1b[K", options_.stream);
  hidden_ = true;
}

void Progress::Show() {
  const Clock::time_point now = Clock::now();
  const double rate = static_cast<double>(done_ - options_.done) /
                      std::chrono::duration<double>(now - start_).count();
  const std::string text = fmt::format(
      "{0} {1}/{2}{3}  {4:.1f} {0}s/s  {5} left", options_.unit, done_, options_.total,
      losses_ ? fmt::format("  loss {:.4g}", *losses_ / static_cast<double>(unshown_)) : "", rate,
      FormatDuration(static_cast<double>(options_.total - done_) / rate));
  shown_ = now;
  hidden_ = false;
  losses_.reset();
  unshown_ = 0;
  std::FILE* stream = options_.stream;
  if (terminal_) {
    const double share = static_cast<double>(done_) / static_cast<double>(options_.total);
    std::fputs(fmt::format("\r{}\x1b[K", WithBar(text, share, stream)).c_str(), stream);
  } else if (!options_.only_on_terminal) {
    std::fputs((text + '\n').c_str(), stream);
  }
  std::fflush(stream);
}

}  // namespace skiff::cli
