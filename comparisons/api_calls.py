"""A call of each public function of Paddle 3.3, or the reason why it is out of scope.

P is paddle, F is paddle.nn.functional and V is paddle.vision.ops. The inputs are these:

    x, y   [N, 4, 6, 5] in (-1, 1)      p   the same in (0.5, 1.5)    z   [N, 2, 4, 4, 6]
    m, w   [4, 4] in (-1, 1)            q   the same in (0.1, 0.9)    v   a vector of 6
    a, b   [4, 4] integers from 1 to 9  i   four indices below 4      u   [64, 64] in (0.1, 0.9)

A function that works in place is called as its namesake is, unless it has a call of its own.
"""

from __future__ import annotations


def split(text: str) -> list[str]:
    return [call for line in text.strip().splitlines() for call in line.strip().split("; ")]


def each(prefix: str, names: str, arguments: str) -> list[str]:
    return [f"{prefix}.{name}({arguments})" for name in names.split()]


OUT_OF_SCOPE = {
    "complex numbers": """P.as_complex P.as_real P.complex P.imag P.polar P.real P.view_as_complex
        P.view_as_real""",
    "sparse": "F.sparse_attention",
    "computes nothing in a graph": """P.autocast P.batch P.broadcast_shape P.broadcast_shapes
        P.check_shape P.create_parameter P.disable_compat P.disable_signal_handler
        P.disable_static P.enable_compat P.enable_static P.finfo P.flops P.from_dlpack
        P.get_autocast_cpu_dtype P.get_autocast_dtype P.get_autocast_gpu_dtype
        P.get_cuda_rng_state P.get_default_dtype P.get_flags P.get_rng_state P.grad P.iinfo
        P.in_dynamic_mode P.is_autocast_enabled P.is_complex P.is_floating_point
        P.is_grad_enabled P.is_integer P.is_tensor P.load P.manual_seed P.save P.seed
        P.set_cuda_rng_state P.set_default_dtype P.set_flags P.set_printoptions P.set_rng_state
        P.summary P.to_dlpack P.tolist""",
    "reads a file, which no model may do": "V.read_file",
    "Paddle computes it only on a GPU": """F.flash_attention_v3_varlen F.flash_attn_qkvpacked
        F.flash_attn_varlen_qkvpacked F.flashmask_attention F.margin_cross_entropy F.moe_permute
        F.moe_unpermute V.decode_jpeg""",
}

ELEMENTWISE = [
    *each("P", "abs acos angle asin asinh atan atanh ceil conj cos cosh deg2rad erf erfinv", "x"),
    *each("P", "exp expm1 floor frac frexp i0 i0e i1 i1e neg negative positive rad2deg", "x * 9"),
    *each("P", "sgn sign signbit sin sinc sinh square stanh tan tanh trunc isreal", "x"),
    *each("P", "digamma gammaln lgamma log log10 log1p log2 reciprocal rsqrt sqrt", "p"),
    *each("P", "isfinite isinf isnan isneginf isposinf nan_to_num", "P.log(x.round())"),
    *each("P", "add atan2 copysign div divide fmax fmin hypot logaddexp maximum minimum", "x, y"),
    *each("P", "floor_mod mod mul multiply nextafter remainder sub subtract true_divide", "x, y"),
    *each("P", "eq equal equal_all ge greater greater_equal greater_than gt le less", "a, b"),
    *each("P", "less_equal less_than lt ne not_equal floor_divide gcd lcm isin", "a, b"),
    *each("P", "bitwise_and bitwise_or bitwise_xor bitwise_left_shift", "a - 5, b"),
    *each("P", "logical_and logical_or logical_xor", "x > 0, y > 0"),
    *each("P", "allclose isclose", "x, y, 0.5, 0.2"),
    *each("P", "gammainc gammaincc pow", "p * 3, y + 1"),
    *each("P", "clamp clip", "x, -0.2, 0.3"),
    *split("""
        P.acosh(p + 1); P.add_n([x, y]); P.bitwise_not(a); P.bitwise_invert(a)
        P.bitwise_right_shift(a - 5, b % 3); P.cast(x * 9, 'int32'); P.heaviside(x.round(), y)
        P.increment(v[:1], 2.0); P.ldexp(m, a); P.lerp(x, y, 0.3); P.logical_not(x > 0)
        P.logit(q, 0.2); P.multigammaln(p + 2, 3); P.polygamma(p, 2); P.round(x * 9)
        P.scale(x, 2.0, 1.0); P.where(x > 0, x, y); P.masked_fill(x, y[0] > 0, 3.0)"""),
]

REDUCTIONS = [
    *each("P", "amax amin argmax argmin argsort cummax cummin cumprod cumsum", "x, 1"),
    *each("P", "logcumsumexp logsumexp max mean median min prod softmax sort std sum var", "x, 1"),
    *each("P", "nanmean nanmedian nansum", "P.sqrt(x + 0.8), 2"),
    *each("P", "all any count_nonzero", "x > 0, 1"),
    *each("P", "cumulative_trapezoid diff msort trapezoid", "x"),
    *split("""
        P.bincount(a.flatten(), m.flatten()); P.bucketize(m, v.sort()); P.cdist(m, w)
        P.dist(x, y, 3); P.histogram(x, 5); P.histogram_bin_edges(x, 5); P.histogramdd(m[:, :2], 3)
        P.kthvalue(x, 2, 1); P.mode(a, 1); P.nanquantile(P.sqrt(x + 0.8), 0.3, 2); P.pdist(m)
        P.quantile(x, [0.3, 0.6], 2); P.reduce_as(x, y[0, :, :1]); P.renorm(x, 2.0, 1, 4.4)
        P.searchsorted(m.sort(), w, right=True); P.topk(x, 2); P.unique(a, True, True, True)
        P.unique_consecutive(a // 4, True, True)"""),
]

PRODUCTS = [
    *each("P", "dot inner kron matmul mm tensordot vecdot", "m, w"),
    *each("P", "ger outer", "v, m[0]"),
    *split("""
        P.addmm(q, m, w, 0.5, 2.0); P.baddbmm(q[None], m[None], w[None], 0.5, 2.0)
        P.bmm(m[None], w[None]); P.cross(m[:3], w[:3]); P.einsum('ij,kj->ik', m, w); P.mv(m, w[0])
        P.trace(x, 1, 1, 2); P.vander(v, 3)"""),
]

NEW_TENSORS = [
    *each("P", "assign clone is_empty numel ones_like rank shape zeros_like", "x"),
    *each("P", "as_tensor asarray to_tensor", "[1.5, 2.0]"),
    *each("P", "ones zeros", "[2, 3]"),
    *each("P", "tril_indices triu_indices", "4, 5, 1"),
    *split("""
        P.arange(i[0] + 3); P.empty([0, 3]); P.empty_like(m[:0]); P.eye(3, 4)
        P.from_numpy(np.ones(3)); P.full([2, 3], 1.5); P.full_like(x, 7); P.linspace(0, 1, 5)
        P.logspace(0, 2, 5); P.meshgrid(v, m[0]); P.range(1, 7, 2)"""),
]

SHAPES = [
    *each("P", "atleast_1d atleast_2d atleast_3d diag diagflat", "v"),
    *each("P", "diag_embed diagonal flatten matrix_transpose ravel rot90 tril triu", "m"),
    *each("P", "unbind unstack", "m"),
    *each("P", "block_diag cat column_stack concat concatenate dstack hstack row_stack", "[m, w]"),
    *each("P", "broadcast_tensors stack vstack", "[m, w]"),
    *each("P", "chunk hsplit split vsplit", "m, 2"),
    *each("P", "broadcast_to expand", "m, [2, 4, 4]"),
    *each("P", "flip reverse", "x, [1, 2]"),
    *each("P", "moveaxis swapaxes swapdims", "x, 1, 3"),
    *each("P", "permute transpose", "x, [0, 3, 1, 2]"),
    *each("P", "reshape view", "m, [2, 8]"),
    *split("""
        P.as_strided(m, [3, 2], [2, 5]); P.cartesian_prod([v, m[0]]); P.combinations(v)
        P.crop(m, [2, 3], [1, 0]); P.dsplit(x, 2); P.expand_as(m[0], w); P.narrow(x, 2, 1, 3)
        P.repeat_interleave(x, 2, 1); P.roll(x, 2, 1); P.slice(x, [2], [1], [4])
        P.squeeze(x[:, :1], 1); P.strided_slice(x, [2], [0], [6], [2]); P.t(m)
        P.tensor_split(v, 4); P.tile(m, [2, 1]); P.unflatten(x, 2, [2, 3]); P.unfold(x, 2, 3, 2)
        P.unsqueeze(x, 1); P.view_as(m, w.flatten())"""),
]

INDEXING = split("""
    P.argwhere(m > 0); P.diagonal_scatter(m, v[:3], 1); P.gather(x, i, 1); P.gather_nd(m, i[:2])
    P.index_add(m, i, 1, w); P.index_fill(m, i[:2], 1, 5.0); P.index_put(m, (i[:1], i[1:2]), v[:1])
    P.index_sample(m, a % 4); P.index_select(x, i, 2); P.masked_scatter(m, w > 0, q)
    P.masked_select(x, y > 0); P.multiplex([m, w], int32(i % 2)[:, None]); P.nonzero(m > 0)
    P.put_along_axis(m, i[:, None], w[:, :1], 1); P.scatter(m, i, w, False)
    P.scatter_add(m, 1, a % 4, w); P.scatter_nd(i[:, None], w, [5, 4])
    P.scatter_nd_add(m, i[:, None], w); P.scatter_reduce(m, 1, a % 4, w, 'amax')
    P.select_scatter(m, w[0], 1, 2); P.shard_index(a[:, :1], 10, 2, 1)
    P.slice_scatter(m, w[:2], [0], [0], [4], [2]); P.take(m, a); P.take_along_axis(m, a % 4, 1)
    P.take_along_dim(m, a % 4, 1)""")

ACTIVATIONS = [
    *each("F", "celu elu gelu hardshrink hardsigmoid hardswish hardtanh leaky_relu", "x * 4"),
    *each("F", "log_sigmoid log_softmax logsigmoid mish relu relu6 selu sigmoid silu", "x * 8"),
    *each("F", "softmax softplus softshrink softsign swish tanh tanhshrink", "x * 4"),
    *each("F", "alpha_dropout dropout dropout2d feature_alpha_dropout rrelu", "x, training=False"),
    *split("""
        F.dropout1d(x[:, 0], training=False); F.dropout3d(z, training=False); F.glu(x, 1)
        F.maxout(x, 2); F.prelu(x, m[0]); F.swiglu(x, y); F.thresholded_relu(x * 4)"""),
]

POOLS = "adaptive_avg_pool{0}d adaptive_max_pool{0}d avg_pool{0}d max_pool{0}d"
LAYERS = [
    *each("F", POOLS.format(1), "x[:, 0], 2"),
    *each("F", POOLS.format(2), "x, 2"),
    *each("F", POOLS.format(3), "z, 2"),
    *each("F", "channel_shuffle pixel_shuffle temporal_shift unfold", "x, 2"),
    *each("F", "interpolate upsample", "x, [9, 4], mode='bilinear'"),
    *each("F", "conv1d conv1d_transpose", "x[:, :, 0], m[:, :, None]"),
    *each("F", "conv2d conv2d_transpose", "x, u[:16, :6].reshape([4, 4, 2, 3])"),
    *each("F", "conv3d conv3d_transpose", "z, u[:4, :8].reshape([2, 2, 2, 2, 2])"),
    *split("""
        P.adaptive_avg_pool1d(x[:, 0], 2); P.conv1d(x[:, :, 0], m[:, :, None])
        P.conv2d(x, m[:, :, None, None]); P.conv3d(z, m.reshape([2, 2, 1, 2, 2]))
        P.group_norm(x, 2, weight=m[0], bias=m[1]); P.layer_norm(m, [4], w[0], w[1])
        F.affine_grid(x[:, 0, :2, :3], [2, 1, 3, 4]); F.batch_norm(x, m[0], q[0], m[2], m[3])
        F.bilinear(m, w, u[:3, :16].reshape([3, 4, 4]), v[None, :3]); F.cosine_similarity(x, y)
        F.embedding(i, m); F.fold(x[:, :, 0, :4], [3, 3], 2); F.normalize(x); F.one_hot(i, 5)
        F.fractional_max_pool2d(x, 3, random_u=0.3); F.fractional_max_pool3d(z, 3, random_u=0.3)
        F.gather_tree(a.reshape([4, 2, 2]), b.reshape([4, 2, 2]) % 2); F.grid_sample(x, y[..., :2])
        F.group_norm(x, 2, weight=m[0], bias=m[1]); F.instance_norm(x, weight=m[0], bias=m[1])
        F.label_smooth(q); F.layer_norm(m, [4], w[0], w[1]); F.linear(m, w, q[0])
        F.local_response_norm(x, 3); F.lp_pool1d(p[:, 0], 3.0, 2); F.lp_pool2d(p, 3.0, 2)
        F.max_unpool1d(*F.max_pool1d(x[:, :, :, 0], 2, return_mask=True), 2)
        F.max_unpool2d(*F.max_pool2d(x[..., :4], 2, return_mask=True), 2)
        F.max_unpool3d(*F.max_pool3d(z, 2, return_mask=True), 2); F.pairwise_distance(m, w)
        F.pad(x, [1, 2, 0, 1], 'reflect'); F.pixel_unshuffle(x[..., :4], 2)
        F.rms_norm(m, [4], w[0]); F.scaled_dot_product_attention(x, y, p); F.sequence_mask(i, 5)
        F.zeropad2d(x, [1, 2, 0, 1])"""),
]

LOSSES = [
    *each("F", "binary_cross_entropy kl_div l1_loss mse_loss smooth_l1_loss", "q, w.abs()"),
    *each("F", "binary_cross_entropy_with_logits multi_label_soft_margin_loss", "m, q"),
    *each("F", "poisson_nll_loss sigmoid_focal_loss square_error_cost", "m, q"),
    *each("F", "cross_entropy multi_margin_loss nll_loss", "m, i"),
    *each("F", "hinge_embedding_loss soft_margin_loss", "m, w.sign()"),
    *each("F", "triplet_margin_loss triplet_margin_with_distance_loss", "m, w, q"),
    *split("""
        F.adaptive_log_softmax_with_loss(m, i, w[:, :3], [[q[:, :2], q[:2, :2]]], [2, 4])
        F.cosine_embedding_loss(m, w, i % 2 * 2 - 1); F.dice_loss(q, i[:, None])
        F.ctc_loss(z[0, 0], int32(a[:, :2] % 5 + 1), i * 0 + 4, i % 2 + 1)
        F.gaussian_nll_loss(m, w, q); F.hsigmoid_loss(m, i[:, None], 5, w, q[:, :1])
        F.log_loss(q[:, :1], q[:, 1:2]); F.margin_ranking_loss(m, w, (q - 0.5).sign())
        F.multi_label_margin_loss(m, a % 5 - 1); F.npair_loss(m, w, i.astype('float32'))
        F.rnnt_loss(z[0], int32(a[:2, :3] % 5 + 1), int32(i[:2] * 0 + 4), int32(i[:2] * 0 + 3))
        F.softmax_with_cross_entropy(m, i[:, None])"""),
]

DETECTION = [
    *each("V", "roi_align roi_pool", "x, boxes(m), int32([1, 3]), 2"),
    *split("""
        V.box_coder(boxes(m), [0.1, 0.1, 0.2, 0.2], boxes(w)); V.nms(boxes(m), 0.3)
        V.deform_conv2d(x, y[:, :2], m[:, :, None, None]); V.prior_box(x, y, [2.0], [4.0], [2.0])
        V.distribute_fpn_proposals(boxes(m) * 60, 2, 4, 3, 200, rois_num=int32([1, 3]))
        V.generate_proposals(p[:, :1], x, q[:2, :2] * 9, *anchors(u), return_rois_num=True)
        V.matrix_nms(boxes(m)[None], q[None], 0.1, 0.1, -1, 5)
        V.psroi_pool(x, boxes(m), int32([1, 3]), 1)
        V.yolo_box(x.transpose([0, 2, 1, 3]), int32([[50, 50]] * 2), [3, 4], 1, 0.4, 8)
        V.yolo_loss(z[:, 0].transpose([0, 3, 1, 2]), q[:2, None], int32([[0], [0]]), *YOLO)"""),
]

CALLS = [
    *ELEMENTWISE,
    *REDUCTIONS,
    *PRODUCTS,
    *NEW_TENSORS,
    *SHAPES,
    *INDEXING,
    *ACTIVATIONS,
    *LAYERS,
    *LOSSES,
    *DETECTION,
]

# These are held to Paddle's shape, type and distribution.
RANDOM = [
    *each("P", "bernoulli cauchy_ log_normal_ normal_ rand_like randn_like", "u"),
    *each("P", "rand randn standard_normal uniform", "[64, 64]"),
    *each("P", "poisson standard_gamma", "u * 20"),
    *split("""
        P.binomial((u * 20).astype('int64'), u); P.geometric_(u, 0.3); P.randint(-3, 9, [4096])
        P.log_normal(0.5, 0.7, [4096]); P.multinomial(q[0], 4096, True); P.normal(1.0, 2.0, [4096])
        P.randint_like(u, -3, 9); P.randperm(4096); F.gumbel_softmax(u)
        F.class_center_sample(a[0], 8192, 4096)[1]"""),
]
