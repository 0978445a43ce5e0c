#pragma once

#include <cstdint>
#include <string_view>

namespace skiff::ptx {

// Reads PTX as words, which may hold dots, and single marks. Its copies read on independently.
// Every call but `Peek` and `Accept` throws a `Fault` if the text does not go on as it expects.
class Tokens {
 public:
  explicit Tokens(std::string_view text) : rest_(text) { Advance(); }

  // Empty at the end.
  std::string_view Peek() const { return next_; }
  std::string_view Take();
  bool Accept(std::string_view token);
  void Expect(std::string_view token);
  void SkipPast(std::string_view token);

  bool AtNumber() const;
  // The bits of an integer, or of a float in its hexadecimal form.
  uint64_t TakeNumber();

 private:
  void Advance();

  std::string_view rest_, next_;
};

}  // namespace skiff::ptx
