# @package _global_
defaults:
  - override /dataset: iris
  - override /classifier: dummy
ted: true
