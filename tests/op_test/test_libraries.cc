// The test device's stand-ins for cuBLASLt and cuDNN. They follow the libraries' definitions, share
// no code with the operators, and throw `std::logic_error` where a library would refuse a call.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <stdexcept>

#include "framework/libraries.h"
#include "tests/op_test/test_device.h"

namespace skiff::op_test {
namespace {

bool IsAligned(const void* address, int64_t alignment) {
  return reinterpret_cast<uintptr_t>(address) % alignment == 0;
}

// How many elements a, b and out each span, from the first to the last.
using Extents = std::array<int64_t, 3>;

// What the calls of both libraries have in common. `Product` has `extents()`,
// `operand_alignment()`, `bias_count()` and `ForEachSum`.
template <typename Product>
class TestCall final : public LibraryCall {
 public:
  TestCall(TestDevice& device, const Product& product) : device_(device), product_(product) {
    product.Validate();
    Expect(IsFloat(product.dtype), "a library was given another type");
  }

  int64_t workspace_bytes() const override { return 1000; }

  void Start(Stream& stream, const LibraryOperands& at) const override {
    Expect(at.workspace != nullptr && IsAligned(at.workspace, kWorkspaceAlignment),
           "a library was given no aligned workspace");
    for (const void* operand :
         {at.a, product_.extents()[1] > 0 ? at.b : at.a, static_cast<const void*>(at.out)}) {
      Expect(operand != nullptr && IsAligned(operand, product_.operand_alignment()),
             "a library was given a null or misaligned operand");
    }
    Expect((at.bias != nullptr) == product_.epilogue.bias &&
               (at.residual != nullptr) == product_.epilogue.residual,
           "a library was given other operands than its epilogue has");
    Expect(IsAligned(at.bias, kAlignment) && IsAligned(at.residual, kAlignment),
           "a library was given a misaligned bias or residual");
    ++device_.counts.library_calls;
    if (product_.allow_tf32) ++device_.counts.tf32_calls;
    dynamic_cast<TestStream&>(stream).Enqueue([at, &device = device_, product = product_,
                                               bytes = workspace_bytes()] {
      std::fill_n(static_cast<std::byte*>(device.Resolve(at.workspace, bytes)), bytes, kScribble);
      Visit(kFloatsAndHalf, product.dtype, [&]<typename T>() { Run<T>(device, product, at); });
    });
  }

 private:
  static constexpr std::byte kScribble{0xFE};

  template <typename T>
  static void Run(TestDevice& device, const Product& product, const LibraryOperands& at) {
    const Extents extents = product.extents();
    const auto resolve = [&](const void* address, int64_t count) {
      return std::span(static_cast<T*>(device.Resolve(address, count * int64_t{sizeof(T)})),
                       address != nullptr ? static_cast<size_t>(count) : 0);
    };
    const std::array inputs = {resolve(at.a, extents[0]), resolve(at.b, extents[1]),
                               resolve(at.bias, product.bias_count()),
                               resolve(at.residual, extents[2])};
    const std::span result = resolve(at.out, extents[2]);
    for (const std::span<T> input : inputs) {
      Expect(input.data() + input.size() <= result.data() ||
                 result.data() + result.size() <= input.data(),
             "a library was given a result that overlaps an operand");
    }
    const LibraryEpilogue epilogue = product.epilogue;
    product.ForEachSum(inputs[0].data(), inputs[1].data(),
                       [&](int64_t i, int64_t channel, double sum) {
                         if (epilogue.bias) sum += inputs[2].data()[channel];
                         if (epilogue.residual) sum += inputs[3].data()[i];
                         result.data()[i] = static_cast<T>(epilogue.relu ? std::fmax(sum, 0) : sum);
                       });
  }

  TestDevice& device_;
  Product product_;
};

struct NaiveGemm : Gemm {
  int64_t operand_alignment() const { return alignment; }
  int64_t bias_count() const { return m; }

  void Validate() const {
    Expect(std::min({m, n, k, batch}) > 0, "a GEMM is empty");
    Expect(a.leading >= (transpose_a ? k : m) && b.leading >= (transpose_b ? n : k) &&
               out.leading >= m,
           "a GEMM has a leading dimension that is shorter than a column");
    Expect(a.stride >= 0 && b.stride >= 0, "a GEMM has a negative stride");
    Expect(batch == 1 || out.stride >= int64_t{out.leading} * n, "the results of a GEMM overlap");
  }

  static int64_t At(const Matrix& matrix, bool transpose, int64_t i, int64_t row, int64_t column) {
    if (transpose) std::swap(row, column);
    return i * matrix.stride + column * matrix.leading + row;
  }

  Extents extents() const {
    return {At(a, transpose_a, batch - 1, m - 1, k - 1) + 1,
            At(b, transpose_b, batch - 1, k - 1, n - 1) + 1,
            At(out, false, batch - 1, m - 1, n - 1) + 1};
  }

  // Calls `store(offset, index of its bias, sum)` for each element of the result.
  template <typename T>
  void ForEachSum(const T* left, const T* right, auto store) const {
    for (int i = 0; i < batch; ++i) {
      for (int column = 0; column < n; ++column) {
        for (int row = 0; row < m; ++row) {
          double sum = 0;
          for (int j = 0; j < k; ++j) {
            sum += double{left[At(a, transpose_a, i, row, j)]} *
                   right[At(b, transpose_b, i, j, column)];
          }
          store(At(out, false, i, row, column), row, alpha * sum);
        }
      }
    }
  }
};

struct NaiveConv : LibraryConv {
  struct Array {
    int64_t count, channels, height, width;
    bool channels_last;

    int64_t size() const { return count * channels * height * width; }
    int64_t At(int64_t i, int64_t c, int64_t row, int64_t column) const {
      const int64_t pixel = row * width + column;
      return i * channels * height * width +
             (channels_last ? pixel * channels + c : c * height * width + pixel);
    }
  };

  static int64_t operand_alignment() { return LibraryCall::kAlignment; }
  int64_t bias_count() const { return outputs; }

  Array x() const { return {batch, inputs, height.input, width.input, channels_last}; }
  Array w() const { return {outputs, inputs / groups, height.window, width.window, channels_last}; }
  Array y() const { return {batch, outputs, height.output, width.output, channels_last}; }

  void Validate() const {
    Expect(std::min({batch, inputs, outputs, groups}) > 0, "a convolution is empty");
    Expect(pass == Pass::kForward || epilogue == LibraryEpilogue{}, "a gradient has an epilogue");
    Expect(inputs % groups == 0 && outputs % groups == 0, "the groups do not divide the channels");
    for (const Axis& axis : {height, width}) {
      Expect(std::min({axis.input, axis.window, axis.stride, axis.dilation}) > 0 && axis.pad >= 0,
             "a convolution has an extent, a step or a padding out of range");
      const int room = axis.input + 2 * axis.pad - ((axis.window - 1) * axis.dilation + 1);
      Expect(room >= 0 && axis.output == 1 + room / axis.stride,
             "a convolution's output has another size than its input gives");
    }
    Expect(std::ranges::max(extents()) <= std::numeric_limits<int>::max(),
           "a convolution has more elements than an int counts");
  }

  // Reorders three values for x, w and y into the order of a, b and out.
  Extents InOrder(int64_t of_x, int64_t of_w, int64_t of_y) const {
    if (pass == Pass::kForward) return {of_x, of_w, of_y};
    return pass == Pass::kBackwardData ? Extents{of_y, of_w, of_x} : Extents{of_x, of_y, of_w};
  }

  Extents extents() const { return InOrder(x().size(), w().size(), y().size()); }

  // Calls `term(x, w, y)` with the offsets of each term of the sum for one element of y.
  void ForEachTerm(int i, int output, int row, int column, auto term) const {
    const int depth = inputs / groups;
    const int first = output / (outputs / groups) * depth;
    const int64_t at = y().At(i, output, row, column);
    for (int r = 0; r < height.window; ++r) {
      for (int s = 0; s < width.window; ++s) {
        const int down = row * height.stride + r * height.dilation - height.pad;
        const int across = column * width.stride + s * width.dilation - width.pad;
        if (down < 0 || down >= height.input || across < 0 || across >= width.input) continue;
        for (int c = 0; c < depth; ++c) {
          term(x().At(i, first + c, down, across), w().At(output, c, r, s), at);
        }
      }
    }
  }

  // All three passes sum the same terms, but each accumulates into a different array.
  template <typename T>
  void ForEachSum(const T* a, const T* b, auto store) const {
    std::vector<double> sums(static_cast<size_t>(extents()[2]));
    const auto add = [&](int64_t in_x, int64_t in_w, int64_t in_y) {
      const auto [in_a, in_b, in_result] = InOrder(in_x, in_w, in_y);
      sums[static_cast<size_t>(in_result)] += double{a[in_a]} * b[in_b];
    };
    for (int i = 0; i < batch; ++i) {
      for (int output = 0; output < outputs; ++output) {
        for (int pixel = 0; pixel < height.output * width.output; ++pixel) {
          ForEachTerm(i, output, pixel / width.output, pixel % width.output, add);
        }
      }
    }
    const int64_t run = channels_last ? 1 : int64_t{height.output} * width.output;
    for (int64_t i = 0; i < std::ssize(sums); ++i)
      store(i, i / run % outputs, sums[static_cast<size_t>(i)]);
  }
};

struct NaiveGrid : LibraryGrid {
  bool allow_tf32 = false;
  LibraryEpilogue epilogue{};

  static int64_t operand_alignment() { return sizeof(float); }
  static int64_t bias_count() { return 0; }
  Extents extents() const { return {int64_t{batch} * 6, 0, int64_t{batch} * height * width * 2}; }

  void Validate() const {
    Expect(batch > 0 && height > 1 && width > 1, "a grid has too few points");
  }

  template <typename T>
  void ForEachSum(const T* theta, const T* /*nothing*/, auto store) const {
    for (int64_t i = 0; i < extents()[2]; ++i) {
      const int64_t column = i / 2 % width;
      const int64_t line = i / 2 / width;
      const T* row = theta + line / height * 6 + i % 2 * 3;
      const double x = 2.0 * static_cast<double>(column) / (width - 1) - 1;
      const double y = 2.0 * static_cast<double>(line % height) / (height - 1) - 1;
      store(i, 0, row[0] * x + row[1] * y + row[2]);
    }
  }
};

NaiveGemm Naive(const Gemm& gemm) { return {gemm}; }
NaiveConv Naive(const LibraryConv& conv) { return {conv}; }
NaiveGrid Naive(const LibraryGrid& grid) { return {grid}; }

}  // namespace

std::shared_ptr<const LibraryCall> TestDevice::NewCall(const LibraryWork& work) {
  ++counts.prepared_calls;
  const auto prepare = [this](const auto& each) -> std::shared_ptr<const LibraryCall> {
    const auto product = Naive(each);
    if (!has_libraries || (!has_epilogues && product.epilogue != LibraryEpilogue{})) return nullptr;
    return std::make_shared<TestCall<decltype(Naive(each))>>(*this, product);
  };
  return std::visit(prepare, work);
}

}  // namespace skiff::op_test
