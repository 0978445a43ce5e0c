#include "train/loss_log.h"

#include <cerrno>
#include <cmath>
#include <system_error>
#include <utility>

#include "fail.h"
#include "text.h"

namespace skiff::cli {
namespace {

constexpr std::string_view kHeading = "step,loss";

}  // namespace

LossLog::LossLog(std::filesystem::path file, int64_t last_kept) : file_(std::move(file)) {
  const uintmax_t kept = Replay(last_kept);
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
  // A line without its end was being written when a run was killed.
  const auto read_line = [&] { return std::getline(stream, line).good(); };
  if (!read_line() || line != kHeading) return 0;
  uintmax_t size = line.size() + 1;
  while (read_line()) {
    const std::vector<std::string_view> cells = Split(line, ',');
    if (cells.size() != 2) break;
    const int64_t step = ParseNumber<int64_t>(cells[0]).value_or(0);
    const double loss = ParseNumber<double>(cells[1]).value_or(NAN);
    if (step < 1 || step > last_kept || !std::isfinite(loss)) break;
    Remember(step, loss);
    size += line.size() + 1;
  }
  return size;
}

void LossLog::Remember(int64_t step, double loss) {
  if (step == 1) first_ = loss;
  last_ = loss;
  curve_.Add(step, loss);
}

void LossLog::Write(const std::string& line) {
  if (stream_ << line << '\n' << std::flush) return;
  Fail("cannot write {}: {}", file_.string(), std::generic_category().message(errno));
}

}  // namespace skiff::cli
