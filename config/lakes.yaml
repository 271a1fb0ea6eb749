# Alpine lakes and their types from Sentinel-2, Sentinel-1 and a DEM. As it stands it needs no Python.
# docs/lakes.md says how to train the networks. Paths are relative to this file. `tilewood keys` lists every key.

output: out

layers:
  optical:
    series:
      path: s2               # L2A products, as SAFE folders or zip files
      weeks: 26-39           # summer
      bands: [blue, green, red, swir1]
      percentiles: 50
      differences: false
      exclude: [cloud, cirrus, shadow]
      min_observations: 1
  radar:
    series:
      path: s1               # terrain-corrected power, in files that end in _VV.tif
      weeks: 26-39
      bands: vv
      range: [0, 4]
      percentiles: 50
      min_observations: 1
  mndwi: {nd: [optical.green_p50, optical.swir1_p50]}
  vv: {db: radar}
  dem: dem.tif
  relief: {focal: dem, window: 100 m, statistics: range}

features: [optical.red_p50, optical.green_p50, optical.blue_p50, mndwi, vv, relief]

reference:
  path: lakes.gpkg
  type: class
  label: lake
  background: land           # with `surveyed`, only where someone looked

chips:                       # `tilewood sample` writes them, and the hold-out is whole chips
  size: 512                  # pixels
  object_size: 224

compare:
  cases:
    threshold: {features: [mndwi], model.kind: threshold}
    RGB: {features: [optical.red_p50, optical.green_p50, optical.blue_p50]}
    with MNDWI: {features: [optical.red_p50, optical.green_p50, optical.blue_p50, mndwi]}
    with VV: {features: [optical.red_p50, optical.green_p50, optical.blue_p50, mndwi, vv]}
    with relief: {}
    # network: {model.path: outlines.onnx}

objects:
  class: lake
  min_area: 1000             # square metres
  elevation: dem
  distance_to: glaciers.gpkg
  statistics: [optical, mndwi, vv, relief]
  inventory: lakes.gpkg
  reference: {path: lakes.gpkg, type: class, field: type}
  buffer: 300 m
  # model: {path: types.onnx}

seed: 1
