// The interpreter itself, on small kernels with each kind of fault planted in them.

#include <gtest/gtest.h>

#include <bit>
#include <numeric>
#include <string>

#include "tests/ptx/machine.h"
#include "tests/ptx/module.h"

namespace skiff::ptx {
namespace {

using Words = std::vector<uint32_t>;

// Each body starts with the thread's number in its block in %t, and the address of the word of
// that number in %own. The words start as 0, 1, 2, ..., and there is one for each thread of a
// block.
Words Interpret(const std::string& body, unsigned threads = 4, unsigned blocks = 1) {
  const std::string text = R"(
    .func (.param .b32 result) twice(.param .b32 x) {
      .reg .b32 %r<2>;
      ld.param.u32 %r0, [x];
      add.s32 %r1, %r0, %r0;
      st.param.b32 [result+0], %r1;
      ret;
    }
    .visible .entry k(.param .u64 words) .maxntid 64, 1, 1 {
      .shared .align 4 .b8 tile[256];
      .reg .b32 %t, %r<9>;
      .reg .b64 %base, %own, %rd<9>;
      .reg .pred %p<2>;
      ld.param.u64 %base, [words];
      mov.u32 %t, %tid.x;
      mad.wide.u32 %own, %t, 4, %base;  // a comment
    )" + body + "}";
  constexpr uint64_t kAddress = uint64_t{1} << 40;
  Words words(threads);
  std::iota(words.begin(), words.end(), 0);
  const std::array<std::span<const std::byte>, 1> arguments = {
      std::as_bytes(std::span(&kAddress, 1))};
  const std::array memory = {Region{kAddress, std::as_writable_bytes(std::span(words))}};
  Run(Module(text).Load("k"), {blocks, threads, 1}, arguments, memory);
  return words;
}

// The value that `body` leaves in %r0.
uint32_t Compute(const std::string& body) {
  return Interpret(body + "st.global.u32 [%own], %r0;", 1)[0];
}

void ExpectFault(std::string_view problem, const std::string& body, unsigned threads = 4,
                 unsigned blocks = 1) {
  try {
    Interpret(body, threads, blocks);
    ADD_FAILURE() << "nothing was found in " << body;
  } catch (const Fault& fault) {
    EXPECT_TRUE(std::string_view(fault.what()).find(problem) != std::string::npos) << fault.what();
  }
}

// Each thread takes the word of the thread at `distance`, by way of shared memory.
std::string Swap(int distance, const std::string& barrier) {
  return R"(mov.u32 %r1, tile;
            mad.lo.s32 %r2, %t, 4, %r1;
            st.shared.u32 [%r2], %t;)" +
         barrier + "xor.b32 %r3, %t, " + std::to_string(distance) + R"(;
            mad.lo.s32 %r4, %r3, 4, %r1;
            ld.shared.u32 %r5, [%r4];
            st.global.u32 [%own], %r5;)";
}

TEST(Ptx, ComputesInEachWidthAndRounding) {
  EXPECT_EQ(Compute("shr.s32 %r0, -8, 1;"), -4U);
  EXPECT_EQ(Compute("shr.u32 %r0, -8, 28;"), 15);
  EXPECT_EQ(Compute("cvt.s32.s8 %r0, 255;"), -1U);
  EXPECT_EQ(Compute("prmt.b32 %r0, 0x44332211, 0x88776655, 0xF041;"), 0xFF115522);
  EXPECT_EQ(Compute("add.cc.u32 %r1, -1, 1; addc.u32 %r0, 5, 0;"), 6);
  // 1 + 1.5 × 2⁻²⁴ lies between 1 and the next float, nearer to that.
  EXPECT_EQ(Compute("add.rn.f32 %r0, 0f3F800000, 0f33C00000;"), 0x3F800001);
  EXPECT_EQ(Compute("add.rz.f32 %r0, 0f3F800000, 0f33C00000;"), 0x3F800000);
  EXPECT_EQ(Compute("cvt.rn.f32.s32 %r1, 2049; cvt.rn.f16.f32 %r2, %r1; cvt.f32.f16 %r0, %r2;"),
            std::bit_cast<uint32_t>(2048.0f));
}

TEST(Ptx, BranchesCallsAndKeepsScopesApart) {
  EXPECT_EQ(Compute(R"(mov.u32 %r0, 1;
                       $again:
                       { .reg .b32 %r0; mov.u32 %r0, 1000; }
                       { .param .b32 a; .param .b32 b;
                         st.param.b32 [a+0], %r0;
                         call.uni (b), twice, (a);
                         ld.param.b32 %r0, [b+0]; }
                       setp.ge.s32 %p0, %r0, 100;
                       @!%p0 bra $again;)"),
            128);
}

TEST(Ptx, LetsThreadsCooperate) {
  const std::string store = "st.global.u32 [%own], %r0;";
  EXPECT_EQ(Interpret(Swap(1, "bar.warp.sync 15;")), (Words{1, 0, 3, 2}));
  EXPECT_EQ(Interpret(Swap(32, "bar.sync 0;"), 64)[1], 33);
  EXPECT_EQ(Interpret("shfl.sync.bfly.b32 %r0|%p0, %t, 2, 31, 15;" + store), (Words{2, 3, 0, 1}));
  EXPECT_EQ(Interpret("and.b64 %rd0, %own, 4; match.any.sync.b64 %r0, %rd0, 15;" + store),
            (Words{5, 10, 5, 10}));
  EXPECT_EQ(Interpret("setp.eq.s32 %p0, %t, 3; vote.sync.any.pred %r0, %p0, 15;" + store),
            Words(4, 1));
  EXPECT_EQ(Interpret("atom.global.add.u32 %r0, [%base], %t;", 4, 2)[0], 12);
}

TEST(Ptx, FindsStrayAccesses) {
  ExpectFault("in thread 3, `st.global.u32 [%own+4], 0` is out of bounds",
              "st.global.u32 [%own+4], 0;");
  ExpectFault("out of bounds", "ld.global.u32 %r0, [%own+-4];");
  ExpectFault("out of bounds", "ld.shared.u32 %r0, [tile+256];");
  ExpectFault("misaligned", "ld.global.v2.u32 {%r0, %r1}, [%own];");
  ExpectFault("wrong space", "ld.global.u32 %r0, [tile];");
}

TEST(Ptx, FindsRaces) {
  ExpectFault("races with thread 0", "st.global.u32 [%base], %t;");
  ExpectFault("races with", "ld.global.u32 %r0, [%base+12]; st.global.u32 [%own], %r0;");
  ExpectFault("races with", Swap(1, ""));
  ExpectFault("races with", Swap(32, "bar.warp.sync -1;"), 64);
  ExpectFault("races with", "bar.sync 0; st.global.u32 [%own], 0; bar.sync 0;", 4, 2);
  // The sum would depend on the order of the threads.
  ExpectFault("races with", "atom.global.add.f32 %r0, [%base], 0f3F800000;");
}

TEST(Ptx, FindsThreadsThatDoNotKeepTogether) {
  ExpectFault("never come", "setp.eq.s32 %p0, %t, 0; @%p0 bar.sync 0;");
  ExpectFault("never come", "bar.warp.sync -1;");
  ExpectFault("another barrier", "setp.eq.s32 %p0, %t, 0; @%p0 bar.sync 0; @!%p0 bar.sync 0;");
  ExpectFault("not in its own mask", "bar.warp.sync 1;");
  ExpectFault("outside its mask", "shfl.sync.bfly.b32 %r0|%p0, %t, 4, 31, 15;");
  ExpectFault("blocks of 128 threads", "", 128);
}

TEST(Ptx, RefusesWhatItDoesNotKnow) {
  ExpectFault("does not know tanh.approx.f32", "tanh.approx.f32 %r0, %r0;");
  ExpectFault("does not know add.sat.s32", "add.sat.s32 %r0, 1, 1;");
  ExpectFault("does not know ld.volatile.global.u32", "ld.volatile.global.u32 %r0, [%own];");
  ExpectFault("does not know %clock", "mov.u32 %r0, %clock;");
}

}  // namespace
}  // namespace skiff::ptx
