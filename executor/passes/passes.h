// Each pass leaves a graph with the same outputs. Passes match patterns, never extents, which are
// unknown until a run.

#pragma once

#include "executor/graph.h"
#include "skiff/options.h"

namespace skiff {

// Runs the passes that `options` enables, on a graph whose metas are inferred.
void Optimize(Graph& graph, const Options& options);

// Drops nodes, optional outputs and constants that the outputs do not depend on.
void Prune(Graph& graph);

// Bypasses assign, and scale and test-time dropout where they change nothing.
void RemoveIdentities(Graph& graph);

// Computes the nodes whose inputs are all constants, with tuned kernels if `tuned`.
void FoldConstants(Graph& graph, bool tuned);

// Folds per-channel affine maps (batch norm, bias, scaling) into the constant weights of the
// convolution or matrix product before them.
void FoldAffine(Graph& graph);

// Merges residual additions and activations into the convolution or matrix product before them.
void Fuse(Graph& graph);

// Turns convolutions to NHWC, and then whatever follows them and can.
void UseChannelsLast(Graph& graph);

// Composes transpositions that follow each other.
void MergeTransposes(Graph& graph);

// Takes out of a loop's body the nodes that give the same in every turn, and returns them as a
// graph with the same feeds. Its outputs become further feeds of the body.
Graph SplitOffInvariants(Graph& body);

// Replaces constant weights by what their tuned kernels read.
void PackWeights(Graph& graph);

// Makes a depthwise convolution compute the ordinary one before it, a band of rows at a time. Both
// must be packed.
void MergeIntoDepthwise(Graph& graph);

// Makes a narrow convolution scale its packed filter by a squeeze-and-excite gate, in place of the
// multiplication that scales its input.
void MergeGates(Graph& graph);

// Merges arithmetic, activations, nearest upsampling and concatenation of channels-last images,
// wherever one alone reads another's result.
void FuseLines(Graph& graph);

}  // namespace skiff
