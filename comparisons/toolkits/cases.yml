# For each toolkit, files with the steps that its common exports have. `model` names the model in
# check.py. `levels` is how many grey levels a prepared picture may differ by, and is 0 by default.
# It is only for Pillow's filters, where each of ImageMagick's two passes may round the other way.

paddleclas==2.6.0:
  short side and crop:
    model: classes
    file:
      PreProcess:
        transform_ops:
          - ResizeImage: {resize_short: 256}
          - CropImage: {size: 224}
          - NormalizeImage: {scale: 1.0/255.0, mean: [0.4, 0.5, 0.6], std: [0.3, 0.2, 0.1], order: ""}
          - ToCHWImage:
      PostProcess: {main_indicator: Topk, Topk: {label_list: [a, b, c]}}
  PULC:
    model: two_classes
    file:
      PreProcess:
        transform_ops:
          - ResizeImage: {size: [192, 256], interpolation: bicubic}
          - NormalizeImage: {order: ""}
          - ToCHWImage:
      PostProcess:
        main_indicator: ThreshOutput
        ThreshOutput: {threshold: 0.47, label_0: nobody, label_1: someone}
  Pillow bilinear:
    model: classes
    levels: 2
    file:
      PreProcess:
        transform_ops:
          - ResizeImage: {resize_short: 256, backend: pil, interpolation: bilinear}
          - CropImage: {size: [200, 224]}
          - NormalizeImage: {order: ""}
          - ToCHWImage:
      PostProcess: {main_indicator: Topk, Topk: {label_list: [a, b, c]}}
  Pillow bicubic:
    model: classes
    levels: 1
    file:
      PreProcess:
        transform_ops:
          - ResizeImage: {resize_short: 256, backend: pil, interpolation: bicubic}
          - CropImage: {size: [200, 224]}
          - NormalizeImage: {order: ""}
          - ToCHWImage:
      PostProcess: {main_indicator: Topk, Topk: {label_list: [a, b, c]}}
  Pillow lanczos:
    model: classes
    levels: 1
    file:
      PreProcess:
        transform_ops:
          - ResizeImage: {resize_short: 256, backend: pil, interpolation: lanczos}
          - CropImage: {size: [200, 224]}
          - NormalizeImage: {order: ""}
          - ToCHWImage:
      PostProcess: {main_indicator: Topk, Topk: {label_list: [a, b, c]}}
  Pillow nearest:
    model: classes
    file:
      PreProcess:
        transform_ops:
          - ResizeImage: {resize_short: 256, backend: pil, interpolation: nearest}
          - CropImage: {size: [200, 224]}
          - NormalizeImage: {order: ""}
          - ToCHWImage:
      PostProcess: {main_indicator: Topk, Topk: {label_list: [a, b, c]}}

paddleocr==2.10.0:
  defaults:
    model: text_boxes
    file:
      PreProcess:
        transform_ops:
          - DecodeImage: {img_mode: BGR, channel_first: false}
          - DetResizeForTest:
          - NormalizeImage: {scale: 1./255., order: hwc}
          - ToCHWImage:
      PostProcess: {name: DBPostProcess}
  longest side:
    model: text_boxes
    file:
      PreProcess:
        transform_ops:
          - DecodeImage: {img_mode: BGR, channel_first: false}
          - DetResizeForTest: {limit_side_len: 480, limit_type: max}
          - NormalizeImage: {scale: 1./255., order: hwc}
          - ToCHWImage:
      PostProcess: {name: DBPostProcess, box_thresh: 0.6, unclip_ratio: 1.5, use_dilation: true}
  resize_long:
    model: text_boxes
    file:
      PreProcess:
        transform_ops:
          - DecodeImage: {img_mode: BGR, channel_first: false}
          - DetResizeForTest: {resize_long: 600}
          - NormalizeImage: {scale: 1./255., order: hwc}
          - ToCHWImage:
      PostProcess: {name: DBPostProcess, score_mode: slow}
  fixed height:
    model: text_boxes
    file:
      PreProcess:
        transform_ops:
          - DecodeImage: {img_mode: BGR, channel_first: false}
          - DetResizeForTest: {image_shape: [416, 640], keep_ratio: true}
          - NormalizeImage: {scale: 1./255., order: hwc}
          - ToCHWImage:
      PostProcess: {name: DBPostProcess}
  recogniser:
    model: text
    file:
      PreProcess:
        transform_ops:
          - DecodeImage: {img_mode: BGR, channel_first: false}
          - RecResizeImg: {image_shape: [3, 48, 320], eval_mode: true}
      PostProcess: {name: CTCLabelDecode}

paddledet==2.6.0:
  PicoDet and YOLOv3:
    model: boxes
    file:
      Preprocess:
        - {type: Resize, target_size: [320, 416], keep_ratio: false, interp: 2}
        - {type: NormalizeImage, is_scale: true}
        - {type: Permute}
  PP-YOLOE+ and RT-DETR:
    model: boxes
    file:
      Preprocess:
        - {type: Resize, target_size: [640, 640], keep_ratio: false, interp: 2}
        - {type: NormalizeImage, mean: [0.0, 0.0, 0.0], std: [1.0, 1.0, 1.0], norm_type: none}
        - {type: Permute}
  Faster R-CNN:
    model: boxes
    file:
      Preprocess:
        - {type: Resize, target_size: [800, 1333], keep_ratio: true, interp: 2}
        - {type: NormalizeImage}
        - {type: Permute}
        - {type: PadStride, stride: 32}
  YOLOX:
    model: boxes
    file:
      Preprocess:
        - {type: Resize, target_size: [416, 416], keep_ratio: true, interp: 1}
        - {type: Pad, size: [416, 416], fill_value: [114.0, 114.0, 114.0]}
        - {type: Permute}
  BlazeFace:
    model: boxes
    file:
      Preprocess:
        - {type: NormalizeImage, is_scale: false, mean: [123, 117, 104], std: [127, 127, 127]}
        - {type: Permute}

paddleseg==2.8.0:
  PP-HumanSeg:
    model: mask
    file:
      Deploy:
        transforms:
          - {type: Resize, target_size: [256, 144]}
          - {type: Normalize}
  kept ratio:
    model: mask
    file:
      Deploy:
        transforms:
          - {type: Resize, target_size: [512, 256], keep_ratio: true, size_divisor: 32}
          - {type: Normalize}
  long side and padding:
    model: mask
    file:
      Deploy:
        transforms:
          - {type: ResizeByLong, long_size: 300}
          - {type: Padding, target_size: [320, 304]}
          - {type: Normalize}
  short side:
    model: mask
    file:
      Deploy:
        transforms:
          - {type: ResizeByShort, short_size: 200, max_size: 500}
          - {type: Normalize}
  limited long side:
    model: mask
    file:
      Deploy:
        transforms:
          - {type: LimitLong, min_long: 200, max_long: 600}
          - {type: Normalize}

paddlex==1.3.11:
  classifier:
    model: classes
    file:
      version: 1.3.11
      Model: ResNet50
      _Attributes: {model_type: classifier}
      Transforms:
        - ResizeByShort: {short_size: 256, max_size: -1}
        - CenterCrop: {crop_size: 224}
        - Normalize: {}
  YOLOv3:
    model: yolo1
    file:
      version: 1.3.11
      Model: YOLOv3
      _Attributes: {model_type: detector}
      Transforms:
        - Resize: {target_size: [320, 416], interp: CUBIC}
        - Normalize: {}
      TransformsMode: BGR
  Faster R-CNN:
    model: rcnn1
    file:
      version: 1.3.11
      Model: FasterRCNN
      _Attributes: {model_type: detector}
      Transforms:
        - Normalize: {}
        - ResizeByShort: {short_size: 800, max_size: 1333}
        - Padding: {coarsest_stride: 32}
  DeepLab:
    model: mask
    file:
      version: 1.3.11
      Model: DeepLabv3p
      _Attributes: {model_type: segmenter}
      Transforms:
        - ResizeByLong: {long_size: 300}
        - Padding: {target_size: [320, 304]}
        - Normalize: {}
  UNet of a fixed size:
    model: mask
    file:
      version: 1.3.11
      Model: UNet
      _Attributes: {model_type: segmenter}
      Transforms:
        - Clip: {min_val: [9, 9, 9], max_val: [200, 210, 220]}
        - Normalize: {min_val: [9, 9, 9], max_val: [200, 210, 220]}
        - ResizeByShort: {short_size: 256, max_size: 256}
        - Padding: {target_size: 256, im_padding_value: [0, 0, 0]}

paddlex==2.1.0:
  classifier:
    model: classes
    file:
      version: 2.1.0
      Model: ResNet50
      _Attributes: {model_type: classifier}
      Transforms:
        - ResizeByShort: {short_size: 256, max_size: -1}
        - CenterCrop: {crop_size: 224}
        - Normalize: {}
  YOLOv3:
    model: boxes
    file:
      version: 2.1.0
      Model: YOLOv3
      _Attributes: {model_type: detector}
      Transforms:
        - Resize: {target_size: [320, 416], interp: CUBIC}
        - Normalize: {}
  Faster R-CNN:
    model: boxes
    file:
      version: 2.1.0
      Model: FasterRCNN
      _Attributes: {model_type: detector}
      Transforms:
        - ResizeByShort: {short_size: 800, max_size: 1333, interp: CUBIC}
        - Normalize: {}
  DeepLab:
    model: mask
    file:
      version: 2.1.0
      Model: DeepLabV3P
      _Attributes: {model_type: segmenter}
      Transforms:
        - ResizeByLong: {long_size: 300}
        - Padding: {target_size: [320, 304]}
        - Normalize: {}
  centred padding:
    model: boxes
    file:
      version: 2.1.0
      Model: YOLOv3
      _Attributes: {model_type: detector}
      Transforms:
        - ResizeByLong: {long_size: 300}
        - Padding: {target_size: [320, 304], pad_mode: 1}
        - Normalize: {}
  UNet:
    model: mask
    file:
      version: 2.1.0
      Model: UNet
      _Attributes: {model_type: segmenter}
      Transforms:
        - Resize: {target_size: [256, 384], keep_ratio: true}
        - Normalize: {}

paddlex==3.8.0:
  document orientation:
    model: classes
    file:
      Global: {model_name: PP-LCNet_x1_0_doc_ori}
      PreProcess:
        transform_ops:
          - ResizeImage: {resize_short: 256}
          - CropImage: {size: 224}
          - NormalizeImage: {order: ""}
          - ToCHWImage:
      PostProcess: {Topk: {topk: 2, label_list: ["0", "90", "180"]}}
  line orientation:
    model: classes
    file:
      Global: {model_name: PP-LCNet_x1_0_textline_ori}
      PreProcess:
        transform_ops:
          - ResizeImage: {size: [160, 80]}
          - NormalizeImage: {order: ""}
          - ToCHWImage:
      PostProcess: {Topk: {topk: 2, label_list: ["0", "90", "180"]}}
  layout:
    model: boxes
    file:
      Global: {model_name: PP-DocLayout-L}
      label_list: [text, table]
      Preprocess:
        - {type: Resize, target_size: [480, 640], keep_ratio: false, interp: 2}
        - {type: NormalizeImage, mean: [0.0, 0.0, 0.0], std: [1.0, 1.0, 1.0], norm_type: none}
        - {type: Permute}
  Faster R-CNN:
    model: boxes
    file:
      Global: {model_name: FasterRCNN-ResNet50-FPN}
      label_list: [text, table]
      Preprocess:
        - {type: Resize, target_size: [800, 1333], keep_ratio: true, interp: 2}
        - {type: NormalizeImage}
        - {type: Permute}
        - {type: PadStride, stride: 32}
  segmenter:
    model: mask
    file:
      Global: {model_name: PP-LiteSeg-T}
      Deploy:
        transforms:
          - {type: Resize, target_size: [512, 256]}
          - {type: Normalize}
  PP-OCRv5 detector:
    model: text_boxes
    file:
      Global: {model_name: PP-OCRv5_mobile_det}
      PreProcess:
        transform_ops:
          - DecodeImage: {img_mode: BGR, channel_first: false}
          - DetResizeForTest: {resize_long: 640}
          - NormalizeImage: {scale: 1./255., order: hwc}
          - ToCHWImage:
      PostProcess: {name: DBPostProcess, unclip_ratio: 1.5}
  PP-OCRv6 detector:
    model: text_boxes
    file:
      Global: {model_name: PP-OCRv6_small_det}
      PreProcess:
        transform_ops:
          - DecodeImage: {img_mode: BGR, channel_first: false}
          - DetResizeForTest:
          - NormalizeImage: {scale: 1./255., order: hwc}
          - ToCHWImage:
      PostProcess: {name: DBPostProcess}
  recogniser:
    model: text
    file:
      Global: {model_name: PP-OCRv4_mobile_rec}
      PreProcess:
        transform_ops:
          - DecodeImage: {img_mode: BGR, channel_first: false}
          - RecResizeImg: {image_shape: [3, 48, 320]}
      PostProcess: {name: CTCLabelDecode}
