// spectral_norm (Miyato et al., 2018), which estimates a weight's largest singular value by power
// iteration. The iterations are written out as matrix products.

#include "operators/norm/family.h"
#include "operators/tensor/reshape.h"

namespace skiff::ops {
namespace {

struct SpectralNorm {
  int64_t dim, power_iters;
  float eps;
};

void InferSpectralNorm(const SpectralNorm& attrs, InferContext& ctx) {
  const Operand& weight = ctx.In("Weight");
  Require(weight.rank() >= 2, "{} has the shape {}, expected rank 2 or more", weight, weight.shape);
  Shape others = weight.shape;
  others.erase(others.begin() + attrs.dim);
  RequireNumel(ctx.In("U"), weight.shape[attrs.dim]);
  RequireNumel(ctx.In("V"), Numel(others));
  ctx.Output("Out", weight);
}

// The leading singular vectors and value of Weight, as a matrix whose rows lie along `dim`.
class PowerIteration {
 public:
  PowerIteration(const SpectralNorm& attrs, Recipe& r)
      : transposes_(attrs.dim == 1),
        rows_first_(SwapAxes(Reshape(r.In("Weight"), {0, 0, -1}))),
        u_(Reshape(r.In("U"), {-1, 1})),
        v_(Reshape(r.In("V"), {-1, 1})) {
    const Term matrix = Reshape(rows_first_, {0, -1});
    const auto normalize = [&](const Term& x) {
      return x / (Product(x, x, "trans_x").Then("sqrt") + attrs.eps);
    };
    for (int64_t i = 0; i < attrs.power_iters; ++i) {
      v_ = normalize(Product(matrix, u_, "trans_x"));
      u_ = normalize(Product(matrix, v_));
    }
    sigma_ = Product(u_, Product(matrix, v_), "trans_x");
  }

  // σ = uᵀ W v, of the shape [1, 1].
  const Term& sigma() const { return sigma_; }

  // u vᵀ, which is the gradient of σ, with its elements in the order of Weight's.
  Term Slope() const { return SwapAxes(ReshapeLike(Product(u_, v_, "trans_y"), rows_first_)); }

 private:
  static Term Reshape(const Term& x, const Dims& shape) {
    return x.Then("reshape2", {{"shape", shape}});
  }

  // `transposed` is the attribute of matmul_v2 to set, if any.
  static Term Product(const Term& x, const Term& y, const char* transposed = nullptr) {
    std::vector<AttrDesc> attrs;
    if (transposed != nullptr) attrs.push_back({transposed, true});
    return x.recipe().Apply("matmul_v2", {{"X", x}, {"Y", y}}, attrs);
  }

  Term SwapAxes(const Term& x) const {
    return transposes_ ? x.Then("transpose2", {{"axis", Dims{1, 0, 2}}}) : x;
  }

  bool transposes_;
  Term rows_first_, u_, v_, sigma_;
};

void SpectralNormRecipe(const SpectralNorm& attrs, Recipe& r) {
  r.Output("Out", r.In("Weight") / PowerIteration(attrs, r).sigma());
}

// As in the paper, u and v count as constants, which is exact once they have converged.
void SpectralNormGrad(const SpectralNorm& attrs, Recipe& r) {
  const PowerIteration iteration(attrs, r);
  const Term weight = r.In("Weight");
  const Term d = r.In("Out@GRAD") / iteration.sigma();
  const Term along = (d * weight).Then("reduce_sum", {{"reduce_all", true}}) / iteration.sigma();
  r.Output("Weight@GRAD", d - ReshapeLike(iteration.Slope(), weight) * along);
}

}  // namespace

void RegisterSpectralNorm(OpRegistry& ops) {
  ops.Define<SpectralNorm>("spectral_norm",
                           "Weight divided by its largest singular value, as a matrix whose rows "
                           "lie along dim. That is found in power_iters steps from U and V.")
      .Types(kFloats)
      .In("Weight")
      .In("U")
      .In("V")
      .Out("Out")
      .Attr("dim", &SpectralNorm::dim, 0, Between(0, 1))
      .Attr("power_iters", &SpectralNorm::power_iters, 1, Between(0, 1000))
      .Attr("eps", &SpectralNorm::eps, 1e-12f)
      .Infer(InferSpectralNorm)
      .Recipe(SpectralNormRecipe)
      .Grad({.of = {"Weight"}, .reads = {"Weight", "U", "V"}})
      .Recipe(SpectralNormGrad);
}

}  // namespace skiff::ops
