_target_: hydra_plugins.ted_bench_sweeper.TedSweeper
# Axes, as for Hydra's basic sweeper.
params: null
# Several sets of axes, each crossed with `params`; the sweep is their union.
grids: null
