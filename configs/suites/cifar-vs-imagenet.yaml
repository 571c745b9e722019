name: cifar-vs-imagenet
description: Both CNNs on small and large images, fp32 beside fp16; small inputs hide most of a big card's lead
defaults: {max_time: 4}
benchmarks:
  - {workload: train, model: [resnet50, mobilenet_v2], batch: 64, image: 32, classes: 10, dtype: [fp32, fp16]}
  - {workload: train, model: [resnet50, mobilenet_v2], batch: 64, image: 224, classes: 1000, dtype: [fp32, fp16]}
