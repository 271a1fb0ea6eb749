# Crops from 450 hyperspectral bands, by a random forest. docs/crops.md explains it.
# Paths are relative to this file. `tilewood keys` lists every key.

output: out

layers:
  image:
    path: image.tif          # ENVI, GeoTIFF or any other raster
    exclude: [1-8, 199-224, 296-336, 432-450]   # by number: noise and water vapour

reference:
  path: fields.gpkg
  type: class
  field: crop

validation:
  holdout: 0.95              # 5 % of each class trains the model
  split: pixel               # `polygon` keeps each field on one side

model:
  kind: random-forest
  repeats: 10                # importance is the mean of ten forests

# Each step is scored out of bag, and the second starts from the winner of the first.
compare:
  - model.trees: [100, 200, 300, 400, 500]
    model.features_per_split: [1/3 sqrt, 1/2 sqrt, sqrt, 2 sqrt, 3 sqrt]
  - model.select: [all, 25, 50]

seed: 1
