#include "skiff/train/loss_log.h"

#include <cerrno>
#include <cmath>
#include <system_error>
#include <utility>

#include "executor/data/text.h"
#include "framework/check.h"

namespace skiff::train {
namespace {

constexpr std::string_view kHeading = "step,loss";

}  // namespace

LossLog::LossLog(std::filesystem::path file, int64_t last_kept) : file_(std::move(file)) {
  const uintmax_t kept = Replay(last_kept);
  if (last_step_ < last_kept) {
    Log(Severity::kWarning,
        Format("{} lacks the steps from {} to {}", file_.string(), last_step_ + 1, last_kept));
  }
  if (kept > 0) std::filesystem::resize_file(file_, kept);
  stream_.open(file_, kept > 0 ? std::ios::app : std::ios::trunc);
  if (kept == 0) Write(std::string(kHeading));
}

void LossLog::Add(int64_t step, double loss) {
  Write(fmt::format("{},{}", step, loss));
  Remember(step, loss);
}

uintmax_t LossLog::Replay(int64_t last_kept) {
  std::ifstream stream(file_);
  std::string line;
  // A line with no line break is incomplete: the run was killed while writing it.
  const auto read_line = [&] {
    if (!std::getline(stream, line).good()) return false;
    if (line.ends_with('\r')) line.pop_back();
    return true;
  };
  // A spreadsheet may have saved it, with a byte-order mark and Windows's line ends.
  if (!read_line() || !line.ends_with(kHeading)) return 0;
  std::streamoff size = stream.tellg();
  while (read_line()) {
    const std::vector<std::string_view> cells = Split(line, ',');
    if (cells.size() != 2) break;
    const int64_t step = ParseNumber<int64_t>(cells[0]).value_or(0);
    const double loss = ParseNumber<double>(cells[1]).value_or(NAN);
    if (step < 1 || step > last_kept || !std::isfinite(loss)) break;
    Remember(step, loss);
    size = stream.tellg();
  }
  return static_cast<uintmax_t>(size);
}

void LossLog::Remember(int64_t step, double loss) {
  if (step == 1) first_ = loss;
  last_ = loss;
  last_step_ = step;
  curve_.Add(step, loss);
}

void LossLog::Write(const std::string& line) {
  if (stream_ << line << '\n' << std::flush) return;
  Fail(ErrorKind::kIo, "cannot write {}: {}", file_.string(),
       std::generic_category().message(errno));
}

}  // namespace skiff::train
