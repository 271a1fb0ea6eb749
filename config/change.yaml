# Land cover change between two dual-polarisation radar images: IR-MAD, seven classifiers and a from-to map.
# docs/change.md explains it, and has the config for an optical pair. `tilewood keys` lists every key.

output: out

epochs: [2007, 2010]

layers:
  image: palsar_{epoch}.tif  # geocoded, complex HH and HV; name a complex file's with `bands: [hh, hv]`
  sigma: {sigma0: image}     # ALOS PALSAR's calibration
  filtered: {despeckle: sigma, window: 5, looks: 1}
  backscatter: {db: filtered}
  difference: {expr: filtered.hh - filtered.hv}
  ratio: {expr: filtered.hh / filtered.hv}
  rvi: {expr: 4 * filtered.hv / (filtered.hh + filtered.hv)}
  decomposition: {decomposition: image, window: 5}
  texture: {glcm: backscatter, window: 5, measures: [mean, variance, correlation]}
  smooth: {focal: backscatter, window: 5, statistics: mean}

change:
  method: irmad
  layers: [smooth]
  threshold: auto            # or `best`; or a number of standard deviations, with `variate`
  reference: {path: changes.gpkg, type: class, field: change}   # optional

reference:
  - {path: training_2007.gpkg, type: class, field: class, epoch: 2007}
  - {path: training_2010.gpkg, type: class, field: class, epoch: 2010}

validation:
  holdout: 0.25

# Each step starts from the winner of the one before.
compare:
  - cases:
      backscatter: {features: [backscatter]}
      with indices: {features: [backscatter, difference, ratio, rvi]}
      with decomposition: {features: [backscatter, difference, ratio, rvi, decomposition]}
      with texture: {features: [backscatter, difference, ratio, rvi, decomposition, texture]}
    model.kind: [bagged-trees, random-forest, regularised-forest, boosted-trees, svm, elm, bagged-mars]
  - model.select: [all, forward]

sieve: 16                    # pixels

seed: 1
