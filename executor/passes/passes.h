// Each pass leaves a graph with the same outputs. Passes match patterns, never extents, which are
// unknown until a run.

#pragma once

#include "executor/graph/graph.h"
#include "skiff/options.h"

namespace skiff {

// Runs the passes that `options` enables, on a graph whose metas are inferred.
void Optimize(Graph& graph, const Options& options, bool on_gpu);

// Drops nodes, optional outputs and constants that the outputs do not depend on.
void Prune(Graph& graph);

// Bypasses assign, and scale and test-time dropout where they change nothing.
void RemoveIdentities(Graph& graph);

// Computes the nodes whose inputs are all constants, with tuned kernels if `tuned`.
void FoldConstants(Graph& graph, bool tuned);

// Turns convolutions to NHWC, and then each operator after them that supports it.
void UseChannelsLast(Graph& graph);

// Turns convolutions and matrix products to float16, and the safe operators between them.
void UseFloat16(Graph& graph);

// Turns what is float16 or bfloat16 to float32, between the graph's inputs, casts and outputs.
void WidenHalves(Graph& graph);

// Composes transpositions that follow each other.
void MergeTransposes(Graph& graph);

// Takes out of a loop's body the nodes that give the same result in every iteration, and returns
// them as a graph with the same feeds. Its outputs become further feeds of the body.
Graph SplitOffInvariants(Graph& body);

// Chooses and records the tuned method of each operator that has a weight, and if `packs_weights`,
// replaces constant weights by the format that it reads. Where the choice needs extents of the
// weight that only a run gives, it is left to the planner. `Backend::kCpuInt16` also stands for
// `Backend::kCpu`, which takes the operators that it declines.
void Lower(Graph& graph, Backend backend, bool packs_weights);

}  // namespace skiff
