Global: {model_name: PP-LCNet_x1_0}
PreProcess:
  transform_ops:
  - ResizeImage: {resize_short: 12, backend: pil, interpolation: bicubic}
  - CropImage: {size: 8}
  - NormalizeImage: {scale: 1.0/255.0, mean: [0.4, 0.5, 0.6], std: [0.2, 0.3, 0.4], order: ''}
  - ToCHWImage: null
PostProcess:
  Topk: {topk: 2, label_list: [a, b, "\_"]}
