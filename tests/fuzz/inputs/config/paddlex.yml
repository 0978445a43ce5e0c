Model: UNet
version: 2.1.0
Transforms:
- Resize: {target_size: !!python/tuple [9, 11], keep_ratio: true, interp: AREA}
- Padding: {size_divisor: 8, pad_mode: 1}
- Clip: {min_val: [0, 0, 0], max_val: [200, 200, 200]}
- Normalize: {mean: [0.5, 0.5, 0.5], std: [0.5, 0.5, 0.5]}
_Attributes: {model_type: segmenter, labels: [ground, sky]}
