# The peers that scripts/bench times Tilewood against.
channels: [conda-forge]
dependencies: [python=3.12, numpy>=2, scipy, h5py, rasterio, scikit-learn=1.7, scikit-learn-intelex, py-xgboost=*=cpu*]
