arch: RCNN
draw_threshold: 0.5
Preprocess:
- {type: Resize, keep_ratio: true, target_size: [16, 24], interp: 2}
- {type: Pad, size: [32, 32], fill_value: [1, 2, 3]}
- {type: NormalizeImage, is_scale: true, mean: &m [0.5, 0.5, 0.5], std: *m}
- {type: Permute}
- {type: PadStride, stride: 32}
label_list: [cat, dog]
