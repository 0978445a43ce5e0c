"""Times the core operators on one thread, beside the best peer. benchmarks/run sets it up."""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import onnxruntime
import torch
import torchvision
from onnx import helper
from torch import Tensor
from torch.nn import functional

import cases
from cases import BINS, CORE, REARRANGING, Case, op
from timing import Timer, fastest, median_ratio, milliseconds, print_header, print_row, race

BLOCK_MS = 60
Function = Callable[[], Tensor]


@dataclass
class Contest:
    case: Case
    onnx: Function | None = None  # ONNX Runtime has no gradients.
    # What the peers are timed on, where they have no operator with the same result.
    stand_in: Case | None = None


def onnx_node(kind: str, *inputs: Tensor, **attrs: object) -> Function:
    feeds = {f"in{i}": tensor.numpy() for i, tensor in enumerate(inputs)}
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
        for name, a in feeds.items()
    ]
    node = helper.make_node(kind, list(feeds), ["out"], None, None, None, None, **attrs)
    graph = helper.make_graph([node], kind, declared, [helper.make_empty_tensor_value_info("out")])
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 20)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda: torch.from_numpy(session.run(None, feeds)[0])


def rearranging() -> Iterator[Contest]:
    def case(name: str, x: Tensor, peer: Callable[[Tensor], Tensor], **attrs: object) -> Case:
        ops = [op(name.split(",")[0], {"X": "x"}, {"Out": "out"}, **attrs)]
        return Case(name, REARRANGING, ops, {"x": x}, peer)

    x = torch.randn(1, 48, 270, 480)
    yield Contest(
        case("pixel_shuffle", x, lambda x: functional.pixel_shuffle(x, 4), upscale_factor=4),
        onnx_node("DepthToSpace", x, blocksize=4, mode="CRD"),
    )
    x = torch.randn(8, 64, 52, 52)
    yield Contest(
        case("reorg", x, cases.reorg, stride=2),
        onnx_node("SpaceToDepth", x, blocksize=2),
        stand_in=case("", x, lambda x: functional.pixel_unshuffle(x, 2)),
    )
    x = torch.randn(8, 64, 56, 56)
    yield Contest(
        case("repeat, channels", x, lambda x: x.repeat_interleave(2, 1), repeats=[2], axis=1),
        onnx_node("Tile", x.unsqueeze(2), torch.tensor([1, 1, 2, 1, 1])),
    )
    yield Contest(
        case("repeat, last axis", x, lambda x: x.repeat_interleave(2, 3), repeats=[2], axis=3),
        onnx_node("Tile", x.unsqueeze(4), torch.tensor([1, 1, 1, 1, 2])),
    )


def grids() -> Iterator[Contest]:
    size = [32, 3, 224, 224]
    theta = torch.eye(2, 3) + 0.2 * torch.randn(32, 2, 3)

    def affine(theta: Tensor) -> Tensor:
        return functional.affine_grid(theta, size, align_corners=True)

    ops = [op("affine_grid", {"Theta": "x"}, {"Output": "out"}, output_shape=size)]
    interleaved = Case("affine_grid", CORE, ops, {"x": theta}, affine)
    onnx = onnx_node("AffineGrid", theta, torch.tensor(size), align_corners=1)
    yield Contest(interleaved, onnx)

    name = "spatial_transformer_grid"
    ops = [op(name, {"Theta": "x"}, {"Out": "out"}, output_shape=size[2:])]
    planar = Case(name, CORE, ops, {"x": theta}, lambda x: affine(x).permute(0, 3, 1, 2))
    yield Contest(planar, onnx, stand_in=interleaved)

    x, grid = torch.randn(size), affine(theta)
    ops = [op("grid_sampler", {"X": "x", "Grid": "grid"}, {"Output": "out"})]

    def sample(x: Tensor) -> Tensor:
        return functional.grid_sample(x, grid, align_corners=True)

    yield Contest(
        Case("grid_sampler", CORE, ops, {"x": x, "grid": grid}, sample, also=("grid",)),
        onnx_node("GridSample", x, grid.clone(), align_corners=1),
    )


def regions() -> Iterator[Contest]:
    """512 boxes of up to 30 pixels each way, with as many samples in a bin as it has pixels."""
    x = torch.randn(2, 256, 50, 76)
    sizes = 2 + 28 * torch.rand(512, 2)
    corners = torch.rand(512, 2) * (torch.tensor([75, 49]) - sizes)
    boxes = torch.cat([corners, corners + sizes], 1)
    images = torch.arange(512) // 256
    listed = torch.cat([images[:, None], boxes], 1)
    inputs = {"x": x, "boxes": boxes, "counts": torch.tensor([256, 256], dtype=torch.int32)}

    def case(kind: str, counts: str, peer: Callable[[Tensor], Tensor]) -> Case:
        slots = {"X": "x", "ROIs": "boxes", counts: "counts"}
        ops = [op(kind, slots, {"Out": "out"}, pooled_height=BINS, pooled_width=BINS)]
        return Case(kind, CORE, ops, inputs, peer)

    bins = {"output_height": BINS, "output_width": BINS}
    yield Contest(
        case("roi_align", "RoisNum", lambda x: torchvision.ops.roi_align(x, listed, BINS)),
        onnx_node(
            "RoiAlign",
            x,
            boxes.clone(),
            images,
            coordinate_transformation_mode="output_half_pixel",
            **bins,
        ),
    )
    precise = case("prroi_pool", "BatchRoINums", lambda x: cases.precise_pool(x, boxes))
    yield Contest(replace(precise, also=("boxes",)))  # which Paddle's kernel always computes


def measure(contest: Contest, backward: bool, args: argparse.Namespace) -> list[str]:
    case = contest.case
    with ExitStack() as stack, torch.set_grad_enabled(backward):
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))

        def start(*command: object) -> Timer:
            timer = stack.enter_context(cases.process_timer([str(word) for word in command]))
            cases.require_close(cases.read_result(folder), expected)
            return timer

        peer = cases.prepare(case, backward, folder)
        expected = peer().detach()
        timers = {"skiff": start(args.bin / "timed_runs", folder, "cpu", "float32")}
        timers["memcpy"] = cases.copy_timer(case, "cpu")
        if case.name == "prroi_pool" and args.paddle:
            timers["Paddle 1.8"] = start(args.paddle, Path(__file__).with_name("prroi.py"), folder)
        else:
            peer = cases.prepare(contest.stand_in, backward, folder) if contest.stand_in else peer
            timers["PyTorch"] = cases.torch_timer(peer, "cpu")
        if contest.onnx and not backward:
            if not contest.stand_in:
                cases.require_close(contest.onnx(), expected)
            timers["ONNX Runtime"] = cases.torch_timer(contest.onnx, "cpu")
        times = race(timers, args.rounds, BLOCK_MS)

    ours, copy = times.pop("skiff"), times.pop("memcpy")
    name, theirs = fastest(times)
    speedup = median_ratio(theirs, ours)
    return [milliseconds(ours), f"{median_ratio(ours, copy):.1f}", f"{speedup:.1f}× {name}"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run operators")
    parser.add_argument("--only", nargs="+", help="the operators to time")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--bin", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--paddle", help=argparse.SUPPRESS)
    args = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(1)

    figures = ["× memcpy", "over the best peer"]
    print_header("operator", "forward ms", *figures, "backward ms", *figures)
    for contest in (*rearranging(), *grids(), *regions()):
        name = contest.case.name
        if not args.only or name.split(",")[0] in args.only:
            print_row([name, *measure(contest, False, args), *measure(contest, True, args)])


if __name__ == "__main__":
    main()
