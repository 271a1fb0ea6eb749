# How much do the ARD processing level and the amount of training data matter? The study of Egorov et al. (2018):
# 56 models on the same reference pixels. The best is mapped; comparison.csv and report.html show all of them.
# The archive needs its surface, top-of-atmosphere, thermal and angle bands. Paths are relative to this file.

output: out-levels

series:
  path: ard
  years: 2006-2010
  weeks: 16-46

reference:
  path: lidar/*_CHM.tif
  type: canopy-height
  tree_height: 5 m

model:
  kind: bagged-trees
  trees: 25
  min_gain: 0.001

compare:
  series.level: [toa, sr, nbar, nbar-weekly]
  model.sample_fraction: [0.0008, 0.0016, 0.004, 0.0064, 0.008, 0.016, 0.024,
                          0.032, 0.04, 0.048, 0.056, 0.064, 0.072, 0.08]

report:
  title: Processing level and amount of training data
  # detail: [-122.1, 47.3]   # where the levels are shown side by side

seed: 1
