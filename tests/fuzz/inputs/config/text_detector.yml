PreProcess:
  transform_ops:
  - DecodeImage: {img_mode: BGR}
  - DetResizeForTest: {limit_side_len: 64, limit_type: min}
  - NormalizeImage: {mean: 0.5, std: 0.5}
PostProcess: {name: DBPostProcess, thresh: 0.3, box_thresh: 0.6, unclip_ratio: 1.5}
