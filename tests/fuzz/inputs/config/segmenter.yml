Deploy:
  transforms:
  - {type: ResizeByLong, long_size: 14}
  - {type: LimitLong, max_long: 12}
  - {type: Padding, target_size: [16, 16]}
  - {type: Normalize}
