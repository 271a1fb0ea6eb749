# Percent tree cover from Landsat ARD, with the settings of Egorov et al. (2018).
# Paths are relative to this file. `tilewood keys` lists every key.

output: out

series:
  path: ard                  # searched recursively, for loose files and .tar bundles
  years: 2006-2010
  weeks: 16-46               # the growing season; week 1 is days 1 to 7
  level: sr                  # toa, sr, nbar or nbar-weekly
  bands: [red, nir, swir1, swir2]
  percentiles: [10, 25, 50, 75, 90]
  min_observations: 5        # a pixel with fewer is nodata

reference:
  path: lidar/*_CHM.tif      # in any CRS and resolution
  type: canopy-height        # or cover, for rasters of percent cover
  tree_height: 5 m           # in m, cm or ft: that of the rasters, unless they declare theirs

# The published model. Leave this section out for a random forest, which maps better.
model:
  kind: bagged-trees         # the map is the median of the trees
  trees: 25
  sample_fraction: 0.08      # of the training pixels, for each tree
  min_gain: 0.001            # the share of the root's deviance that a split must remove

validation:
  holdout: 0.2

seed: 1
