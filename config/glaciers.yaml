# Clean and debris-covered glaciers from reflectance, texture, temperature, terrain and motion.
# docs/glaciers.md explains it. Paths are relative to this file. `tilewood keys` lists every key.

output: out

layers:
  scene: {path: scene.tif, bands: [blue, green, red, nir, swir1, swir2]}
  ndvi: {nd: [scene.nir, scene.red]}
  ndwi: {nd: [scene.green, scene.nir]}
  ndsi: {nd: [scene.green, scene.swir1]}
  texture: {glcm: scene.nir, window: 3}

  thermal: {path: thermal.tif, scale: 0.0003342, offset: 0.1}   # Landsat 8 band 10, to radiance
  temperature:               # for a Level-2 ST band: {lst: thermal, from: level-2}, with no scale above
    lst: thermal
    sensor: landsat8
    transmittance: 0.92      # these four are each a number, a layer or a formula
    upwelling: 0.45
    downwelling: 0.8
    emissivity: where(ndsi > 0.4, 0.98, 0.97)

  dem: dem.tif
  relief: {terrain: dem}
  velocity: {path: velocity.tif, resample: bilinear}   # for ITS_LIVE: 'NETCDF:"velocity.nc":v'

reference:
  path: training.gpkg        # clean ice, debris, rock, vegetation, water and shadow
  type: class
  field: class

validation:
  holdout: 0.3

model:
  kind: random-forest
  trees: 100
  features_per_split: all
  min_split: 10

compare:
  cases:
    spectral: {features: [scene, ndvi, ndwi, ndsi, texture, temperature]}
    with terrain: {features: [scene, ndvi, ndwi, ndsi, texture, temperature, relief]}
    with velocity: {features: [scene, ndvi, ndwi, ndsi, texture, temperature, relief, velocity]}

rules:                       # one after another
  - {class: rock, from: clean ice, where: ndsi <= 0.4}
  - {class: glacier, from: [clean ice, debris]}
  - {class: glacier, from: shadow, inside: shadowed_ice.gpkg}
  - {class: rock, from: shadow}
sieve: 11                    # pixels: 0.01 km2

objects:
  class: glacier
  min_area: 10000            # square metres
  basins: {path: basins.gpkg, field: name}
  elevation: dem
  shares: [debris]
  inventory: inventory.gpkg  # existing outlines, to measure agreement with

seed: 1
